"""How pairs are timed: in turns, after a warm-up, as a median of repeats."""

import time
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

REPEATS = 5


class Figure(NamedTuple):
    name: str
    value: float
    target: str = ""
    detail: str = ""


def per_second(work: Callable[[], object], seconds: float = 0.4) -> float:
    """Calls a second, over at least one call."""
    calls, began = 0, time.perf_counter()
    while not calls or time.perf_counter() - began < seconds:
        work()
        calls += 1
    return calls / (time.perf_counter() - began)


def in_turns(*measures: Callable[[], float], repeats: int = REPEATS) -> list[float]:
    """The median of each measure. Taking turns spreads the machine's moods over all of them."""
    _, *rounds = ([measure() for measure in measures] for _ in range(1 + repeats))
    return [median(column) for column in zip(*rounds, strict=True)]


def rates(*works: Callable[[], object], repeats: int = REPEATS) -> list[float]:
    return in_turns(*(lambda work=work: per_second(work) for work in works), repeats=repeats)
