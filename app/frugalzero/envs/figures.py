"""The numbers that an environment reports in `info`, summed up over each episode."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from frugalzero.envs.observations import MASK_KEY
from frugalzero.spec import Array

MOST_NAMES = 32
HELD = "_held"  # in `info`: the infos of the earlier frames for which the action was held
_LONGEST_NAME, _DEEPEST = 60, 3
_SUCCESS = ("is_success", "success")
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_NOT_FIGURES = (MASK_KEY, "final_obs", "final_info")

type Path = tuple[Any, ...]
type Tally = tuple[float, int, float]  # the sum, the count and the last


def _walk(info: Mapping[Any, Any], path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Each value, with what a vector environment says of which copies have it."""
    for key, value in info.items():
        if key in _NOT_FIGURES or str(key).startswith("_"):
            continue
        if not isinstance(value, Mapping):
            yield (*path, key), value, info.get(f"_{key}", True)
        elif len(path) < _DEEPEST:
            yield from _walk(value, (*path, key))


def _summed_up(tallies: Mapping[Path, Tally]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for path, (total, count, last) in tallies.items():
        if count and math.isfinite(total):
            text = ".".join(map(str, path))[:_LONGEST_NAME]
            name = "".join(c if c.isprintable() and c != "/" else "_" for c in text)
            each = {"sum": total, "mean": total / count, "last": last}
            figures |= {f"info/{name}/{kind}": float(number) for kind, number in each.items()}
    said = [figures[name] for key in _SUCCESS if (name := f"info/{key}/last") in figures]
    return ({"success": float(said[0] > 0)} if said else {}) | figures


def _has_room(path: Path, known: Mapping[Path, Any]) -> bool:
    return path in known or len(known) < MOST_NAMES or path in [(key,) for key in _SUCCESS]


class Figures:
    """Of one episode."""

    def __init__(self) -> None:
        self._tallies: dict[Path, Tally] = {}

    def add(self, info: Mapping[Any, Any]) -> None:
        for earlier in info.get(HELD, ()):
            self.add(earlier)
        for path, value, _ in _walk(info):
            if getattr(value, "shape", None) in ((), (1,)):
                value = value.item()
            if isinstance(value, int):  # such as a hash, which may be beyond any float
                value = value if value.bit_length() < 1000 else None
            number = float(value) if isinstance(value, _NUMBERS) else math.nan
            if math.isfinite(number) and _has_room(path, self._tallies):
                total, count, _ = self._tallies.get(path, (0.0, 0, 0.0))
                self._tallies[path] = total + number, count + 1, number

    def summary(self) -> dict[str, float]:
        return _summed_up(self._tallies)


class VectorFigures:
    """Of the running episode of each copy in a vector environment."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._tallies: dict[Path, Array] = {}  # each as [3, copies]

    def add(self, info: Mapping[Any, Any], stepped: Array) -> None:
        for path, value, present in _walk(info):
            numeric = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
            if numeric and value.size == self._count and _has_room(path, self._tallies):
                tally = self._tallies.setdefault(path, np.zeros((3, self._count)))
                value = value.ravel()
                rows = stepped & present & np.isfinite(value)
                tally[0, rows] += value[rows]
                tally[1, rows] += 1
                tally[2, rows] = value[rows]

    def forget(self, rows: Array) -> None:
        for tally in self._tallies.values():
            tally[:, rows] = 0

    def summary(self, row: int) -> dict[str, float]:
        return _summed_up({path: tuple(x[:, row].tolist()) for path, x in self._tallies.items()})


def averaged(episodes: list[dict[str, float]]) -> dict[str, float]:
    """Each over the episodes that have it. One that is silent on success has had none."""
    names = list(dict.fromkeys(name for each in episodes for name in each))
    means = {name: np.mean([x[name] for x in episodes if name in x]) for name in names}
    if "success" in means:
        means["success"] = np.mean([each.get("success", 0.0) for each in episodes])
    return {name: float(mean) for name, mean in means.items()}
