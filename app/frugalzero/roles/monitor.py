"""Turns results into the rows of `metrics.jsonl`, and into a status for the driver."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from frugalzero.envs.figures import MOST_NAMES
from frugalzero.loggers.diagnosis import cut_off_note
from frugalzero.loggers.progress import Progress
from frugalzero.loggers.scores import figures_of
from frugalzero.roles import messages as m
from frugalzero.roles.ledger import Ledger, Snapshot
from frugalzero.roles.setup import Setup
from frugalzero.store.folder import METRICS, write_videos
from frugalzero.store.metrics_file import MetricsFile

OFTEN_CLAMPED = 0.01
_LATENCIES_IN_A_ROW = 250


@dataclass
class Status:
    """Where the run stands, with the rows, notes and videos that are new since the last."""

    progress: Progress
    seconds: dict[str, float]  # so far: "training", "busy/<kind>", and the trainer's "held/<kind>"
    final: dict[str, Any] = field(default_factory=dict)  # the figures of the final evaluation
    compiled: bool = False  # the updates are
    finished: bool = False
    rows: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # with their line numbers
    notes: list[str] = field(default_factory=list)
    videos: list[Path] = field(default_factory=list)  # within the run folder


class Monitor:
    def __init__(self, setup: Setup, ledger: Ledger, folder: Path) -> None:
        self.setup, self.config = setup, setup.config
        self.ledger, self.log_state = ledger, ledger.log_state
        self._final: dict[str, Any] = {}
        self._names: set[str] = set()  # of the environment's figures
        self._latencies: list[float] = []
        self._compiled = setup.config.train.compile
        self._folder, self._file = folder, MetricsFile(folder / METRICS)
        self._status = self._blank()
        self._warned: set[str] = set()
        self._held_by: str | None = None
        self._since: float | None = None  # the last change in what the trainer waits for
        self._last_row = self._totals()
        self._workers = {
            "trainer": 1,
            "data": self.config.actors.data_worker,
            "reanalyze": max(1, setup.reanalyzers),
            "evaluator": 1,
        }

    @property
    def wall_seconds(self) -> float:
        return round(time.time() - self.setup.started, 3)

    def _blank(self) -> Status:
        done, best = self.ledger.counters, self.ledger.weights.get("best")
        frames = done.transitions * self.config.env.n_skip
        scores = (self.log_state.latest_score, best.score if best else None)
        progress = Progress(done.transitions, frames, done.updates, self.wall_seconds, *scores)
        seconds = dict(self.log_state.seconds)
        return Status(progress, seconds, self._final, self._compiled)

    def status(self) -> Status:
        told, status, self._status = self._status, self._blank(), self._blank()
        status.rows, status.notes, status.videos = told.rows, told.notes, told.videos
        return status

    def begin(self) -> None:
        """From now on, rows reach the file."""
        self._file.begin(self.log_state.metrics_bytes)

    def settle(self) -> None:
        """Bring the rows to the disk before a checkpoint, and note where they end."""
        self.log_state.metrics_bytes = self._file.settle()
        self.log_state.wall_seconds = self.wall_seconds

    def trainer_waits_for(self, kind: str | None) -> None:
        if self._since is None:
            return
        now = time.monotonic()
        self._spend("training", now - self._since)
        if self._held_by:
            self._spend(f"held/{self._held_by}", now - self._since)
        self._held_by, self._since = kind, now

    def worked(self, kind: str, seconds: float, result: m.Result) -> None:
        if self._since is None:
            return  # times count from the end of the first grant of updates
        if isinstance(result, m.Trained):
            self._spend("held/replay", result.starved)
            seconds -= result.starved
        self._spend(f"busy/{kind}", seconds / self._workers[kind])

    def collected(self, result: m.Collected) -> None:
        self._status.notes += result.notes
        self._average("search/overruled", result.overruled, 1)
        for episode in result.episodes:
            self._write({f"train/{name}": x for name, x in self._bounded(episode).items()})
        self._latencies += result.latencies
        spent = self.ledger.counters.transitions == self.config.data.total_transitions
        if len(self._latencies) >= (1 if spent else _LATENCIES_IN_A_ROW):
            found = 1000 * np.percentile(self._latencies, [50, 99, 100])
            names = (f"latency/{name}_ms" for name in ("median", "p99", "max"))
            self._write(dict(zip(names, found.tolist(), strict=True)))
            self._latencies = []

    def _bounded(self, figures: dict[str, Any]) -> dict[str, Any]:
        """An environment may invent new names without end."""
        kept = {}
        for key, figure in figures.items():
            name = key.split("/")[1] if key.startswith("info/") else None
            if name and len(self._names) < MOST_NAMES:
                self._names.add(name)
            if name is None or name in self._names:
                kept[key] = figure
            else:
                self._warn("names", f"Only the first {MOST_NAMES} names in `info` are logged.")
        return kept

    def trained(self, updates: int, result: m.Trained) -> None:
        if self._since is None:
            self._since, self._last_row = time.monotonic(), self._totals()
        self._compiled = result.compiled
        for name, value in result.metrics.items():
            self._average(name, value, updates - result.skipped)
        self._average("loss/skipped", result.skipped / updates, updates)
        if result.skipped:
            self._warn("skipped", "An update was not finite, and was skipped.")
        made = self.ledger.counters.updates
        if made % self.config.log.log_interval == 0 or made == self.config.total_updates:
            self._write_training_row()

    def evaluated(self, snapshot: Snapshot, result: m.Evaluated, final: bool) -> None:
        section = "final" if final else "eval"
        self.log_state.latest_score = snapshot.score
        row = self._bounded(figures_of(result))
        self._write({f"{section}/{name}": value for name, value in row.items()}, snapshot)
        if final:
            self._final = row
        elif result.cut_off:
            note = cut_off_note(self.config, result.cut_off)
            self._warn("cut_off", f"An evaluation scored {snapshot.score:.5g}.{note}")
        if final:
            place = Path("recordings", "final")
            earlier = len(list((self._folder / place).glob("episode_*.mp4")))
            names = write_videos(self._folder / place, result.videos, earlier)
            self._status.videos += [place / name for name in names]
        if result.why_no_video:
            self._status.notes.append(f"No recording: {result.why_no_video}")

    def _spend(self, name: str, seconds: float) -> None:
        self.log_state.seconds[name] = self.log_state.seconds.get(name, 0.0) + seconds

    def _average(self, name: str, value: float, weight: int) -> None:
        total, weights = self.log_state.sums.get(name, (0.0, 0))
        self.log_state.sums[name] = [total + value * weight, weights + weight]

    def _totals(self) -> dict[str, float]:
        done = self.ledger.counters
        counts = {
            "updates": done.updates,
            "transitions": done.transitions,
            "searches": done.searches,
        }
        return self.log_state.seconds | counts | {"clock": time.monotonic()}

    def _write_training_row(self) -> None:
        row = {name: total / weight for name, (total, weight) in self.log_state.sums.items()}
        self.log_state.sums = {}
        before, self._last_row = self._last_row, self._totals()
        gained = {name: total - before.get(name, 0) for name, total in self._last_row.items()}
        if gained["updates"]:
            for name in ("updates", "transitions", "searches"):
                row[f"rate/{name}"] = gained[name] / gained["clock"]
            for kind in self._workers:
                row[f"wait/{kind}"] = max(0.0, 1 - gained.get(f"busy/{kind}", 0) / gained["clock"])
        self._write(row)
        for name in ("value", "reward"):
            if (share := row.get(f"targets/clamped_{name}", 0)) > OFTEN_CLAMPED:
                given = getattr(self.config.model, f"{name}_support").range
                self._warn(
                    name,
                    f"{share:.0%} of the {name} targets lie outside model.{name}_support.range "
                    f"({list(given) if given else 'chosen from the rewards'}) and are "
                    "clamped. A run with a wider range will learn better.",
                )

    def _warn(self, topic: str, text: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._status.notes.append(f"Warning: {text}")

    def _write(self, values: dict[str, Any], at: Snapshot | None = None) -> None:
        done = at or self.ledger.counters
        row = {
            "transitions": done.transitions,
            "frames": done.transitions * self.config.env.n_skip,
            "updates": done.updates,
            "wall_seconds": at.wall_seconds if at else self.wall_seconds,
        } | values
        self._file.write(row)
        self._status.rows.append((self.log_state.metrics_rows, row))
        self.log_state.metrics_rows += 1
