"""Reading run folders, whichever version wrote them and however they ended."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from frugalzero.loggers.scores import interval
from frugalzero.settings.schema import KWARGS
from frugalzero.spec import Array
from frugalzero.store import migrations
from frugalzero.store.folder import IDENTITY

type Row = dict[str, Any]
_LARGEST, _LONGEST_SECONDS = 1e100, 1e10  # beyond these, a number is damage and cannot be shown


@dataclass(frozen=True)
class Run:
    name: str  # its path under the report's folder
    settings: dict[str, Any]  # by dotted key
    status: str  # that of summary.json, or `unfinished` where there is none
    frames: float | None
    wall_seconds: float | None
    final_score: float | None
    best_score: float | None
    score_by_frames: Array  # [points, 2]
    score_by_seconds: Array
    return_by_frames: Array
    typed: tuple[str, ...] = ()  # keys of its command lines, and `exp_config=NAME`
    final: dict[str, float] = field(default_factory=dict)  # the figures of its final evaluation

    @property
    def finished(self) -> bool:
        return self.status == "finished"

    @property
    def game(self) -> str:
        return str(self.settings["env.game"])

    @property
    def arguments(self) -> str:
        """Those of its environment. Runs that differ in them have different tasks."""
        kwargs = self.settings.get("env.kwargs")
        pairs = kwargs.items() if isinstance(kwargs, dict) else ()
        return ", ".join(sorted(f"{name}={value}" for name, value in pairs))

    @property
    def suite(self) -> str:
        return str(self.settings.get("env.env", "Gym"))

    @property
    def tag(self) -> str:
        return str(self.settings.get("wandb.tag") or self.settings.get("tag", "run"))


def find_runs(folder: Path) -> tuple[list[Run], list[str]]:
    """The runs at or under `folder`, and the names of those that cannot be read."""
    runs, unreadable = [], []

    def name_of(path: Path) -> str:
        return folder.resolve().name if path == folder else str(path.relative_to(folder))

    def shut(error: OSError) -> None:
        if isinstance(error, PermissionError):
            unreadable.append(name_of(Path(error.filename)))

    found = [
        Path(path)
        for path, folders, files in os.walk(folder, onerror=shut)
        if "config.yaml" in files and {"metrics.jsonl", "summary.json", "logs"} & {*files, *folders}
    ]
    for path in sorted(found):
        try:
            runs.append(_read(path, name_of(path)))
        except Exception:  # whatever became of one run, the others are still worth showing
            unreadable.append(name_of(path))
    return runs, sorted(unreadable)


def _read(path: Path, name: str) -> Run:
    settings = dict(_flatten(yaml.safe_load((path / "config.yaml").read_bytes())))
    if "env.game" not in settings:
        raise ValueError("config.yaml names no game")
    rows = [_object(line) for line in _bytes(path / "metrics.jsonl").splitlines()]
    summary = _object(_bytes(path / "summary.json"))

    def reached(key: str, column: str) -> float | None:
        if (stated := _number(summary, key)) is not None:
            return stated
        return max((v for row in rows if (v := _number(row, column)) is not None), default=None)

    # A run that was carried on has had other ends. Its curve shows the last, and stops there.
    last = next((row for row in reversed(rows) if _number(row, "final/score") is not None), {})
    last = last if summary.get("final_score") is not None else {}
    typed = _object(_bytes(path / IDENTITY)).get("typed")
    return Run(
        name=name,
        settings=migrations.settings(settings),
        status=str(summary.get("status", "unfinished")),
        frames=reached("frames", "frames"),
        wall_seconds=reached("wall_seconds", "wall_seconds"),
        final_score=_number(summary, "final_score"),
        best_score=reached("best_score", "eval/score"),
        score_by_frames=_scores(rows, "frames", last),
        score_by_seconds=_scores(rows, "wall_seconds", last),
        return_by_frames=_curve(rows, "frames", ("train/return",)),
        typed=tuple(map(str, typed)) if isinstance(typed, list) else (),
        final=_final(last),
    )


def _flatten(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(node, dict) and path not in KWARGS:
        for key, value in node.items():
            yield from _flatten(value, f"{path}.{key}" if path else str(key))
    else:
        yield path, node


def _bytes(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _object(text: bytes) -> Row:
    """Empty for a line that a kill cut short."""
    with suppress(ValueError):
        if isinstance(parsed := json.loads(text), dict):
            return parsed
    return {}


def _number(row: Row, key: str) -> float | None:
    value = row.get(key)
    largest = _LONGEST_SECONDS if key == "wall_seconds" else _LARGEST
    return value if isinstance(value, int | float) and abs(value) < largest else None


def _final(row: Row) -> dict[str, float]:
    names = (key for key in row if key.startswith("final/"))
    figures = {k.removeprefix("final/"): x for k in names if (x := _number(row, k)) is not None}
    with suppress(TypeError, ValueError, ArithmeticError, AttributeError):
        low, high = interval(row.get("final/scores", ())) or []
        figures |= {"score_low": low, "score_high": high}
    return figures


def _scores(rows: list[Row], x_key: str, last: Row) -> Array:
    curve, end = _curve(rows, x_key, ("eval/score",)), _curve([last], x_key, ("final/score",))
    return np.concatenate([curve[curve[:, 0] < end[0, 0]], end]) if len(end) else curve


def _curve(rows: list[Row], x_key: str, y_keys: tuple[str, ...]) -> Array:
    """Sorted by x, with the mean of the points that share one."""
    points = [
        (x, y)
        for row in rows
        for key in y_keys
        if (y := _number(row, key)) is not None and (x := _number(row, x_key)) is not None
    ]
    xs, ys = np.array(points, dtype=float).reshape(-1, 2).T
    distinct, place, counts = np.unique(xs, return_inverse=True, return_counts=True)
    return np.column_stack([distinct, np.bincount(place, ys) / counts])
