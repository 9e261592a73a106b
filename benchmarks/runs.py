"""Whole runs from the command line: start-up, pace, waiting and memory."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.timing import Figure
from benchmarks.workloads import WALKER, preset
from frugalzero.settings.resolve import resolve

MAIN = Path(__file__).parents[1] / "main.py"
BRIEF = [
    "eval.videos=0",
    "eval.n_episodes=1",
    "eval.max_episode_steps=5",
    "train.eval_interval=1000000",
]
DMC = ["exp_config=dmc_state_cpu", "train.start_transitions=1000", "train.compile=true", *BRIEF]
SINGLE = "ray.single_process=true"
REPEATS = 3


class Run(NamedTuple):
    first_update: float  # seconds from the command
    updates_per_second: float  # after start-up
    trainer_busy: float
    peak_bytes: int  # over all processes, with shared pages counted once


def run(*arguments: str, watch_memory: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as parent:
        folder, peak, first = Path(parent, "run"), 0, None
        command, began = [sys.executable, MAIN, *arguments, f"save_path={folder}"], time.time()
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error, FileNotFoundError):
                    if not first and "loss/total" in (folder / "metrics.jsonl").read_text():
                        first = time.time() - began
                    if watch_memory:
                        family = [process, *process.children(recursive=True)]
                        peak = max(peak, sum(each.memory_full_info().pss for each in family))
                time.sleep(0.1)
        if process.returncode:
            raise RuntimeError(f"{command} ended with status {process.returncode}.")
        lines = (folder / "metrics.jsonl").read_text().splitlines()
    # Start-up lasts until the first row: a reanalyze worker loads torch when it is first needed.
    rows = [row for row in map(json.loads, lines) if "loss/total" in row]
    spans = np.diff([row["wall_seconds"] for row in rows])
    pace = (rows[-1]["updates"] - rows[0]["updates"]) / spans.sum()
    waiting = np.average([row["wait/trainer"] for row in rows[1:]], weights=spans)
    return Run(first, pace, 1 - waiting, peak)


def start_up() -> Iterator[Figure]:
    short = ["exp_config=cartpole", "data.total_transitions=420", "train.start_transitions=400"]
    short += ["train.training_steps=10", "log.log_interval=1", *BRIEF]
    run(*short, SINGLE)  # warms the caches
    for name, extra, aim in (("ray", [], 7), ("single", [SINGLE], 5)):
        seconds = median(run(*short, *extra).first_update for _ in range(REPEATS))
        yield Figure(f"seconds_to_first_update_{name}", seconds, f"<= {aim}", "cartpole")


def pace() -> Iterator[Figure]:
    """A slice from the middle of a `dmc_state_cpu` run: its searches for 25,000 transitions."""
    config = resolve(preset("dmc_state_cpu"), WALKER)
    usual = [*DMC, "data.total_transitions=1800"]
    usual.append(f"train.training_steps={round(800 * config.train.replay_ratio)}")
    # The authors' targets are as old as their target weights, which are copied every 200 updates.
    fresh = [*usual, f"reanalyze.searches_per_update={25_000 / 200}"]
    usual.append(f"reanalyze.searches_per_update={25_000 / config.reanalyze.max_age}")
    per_batch = [*DMC, "data.total_transitions=1100", "train.training_steps=100"]
    every_state = (config.rl.unroll_steps + 1) * config.train.batch_size
    per_batch += ["log.log_interval=20", f"reanalyze.searches_per_update={every_state}"]
    kinds = (usual, [*usual, SINGLE], per_batch, fresh)
    rounds = [[run(*kind) for kind in kinds] for _ in range(REPEATS)]
    ray, single, authors, alike = (
        median(r.updates_per_second for r in runs) for runs in zip(*rounds, strict=True)
    )
    yield Figure("trainer_busy", median(each[0].trainer_busy for each in rounds), ">= 0.9")
    yield Figure("ray_vs_single", ray / single, ">= 1", f"{ray:.1f} and {single:.1f} updates/s")
    yield Figure(
        "table_vs_per_batch", ray / authors, ">= 5", f"{ray:.1f} and {authors:.1f} updates/s"
    )
    yield Figure("table_vs_per_batch_as_fresh", alike / authors, "", f"{alike:.1f} updates/s")


def memory() -> Iterator[Figure]:
    """Short runs under Ray. The rest of a full replay is added, at its measured size."""
    for name, frame in (("atari", 3 * 96 * 96), ("atari_cpu", 4 * 288), ("dmc_state_cpu", 0)):
        short = ["data.total_transitions=300", "train.training_steps=2", "train.offline_ratio=0"]
        short += ["reanalyze.searches_per_update=256", "log.log_interval=1", *BRIEF]
        peak = run(f"exp_config={name}", *short, watch_memory=True).peak_bytes
        full = peak + 1.02 * 100_000 * frame
        detail = (
            f"{peak / 1e9:.1f} GB measured, and the frames of 100,000 transitions" if frame else ""
        )
        yield Figure(f"peak_gb_{name}", full / 1e9, "<= 8", detail)
