"""Scores as the results page shows them."""

from collections.abc import Sequence

from frugalzero.report.statistics import averages

MISSING = "not run"


def shown(score: float | None) -> str:
    return MISSING if score is None else f"{score:.0f}"


def with_interval(scores: Sequence[float]) -> str:
    """Their mean and, of several, its 95% bootstrap interval."""
    mean = averages([scores])["mean"]
    ends = " to ".join(map(shown, mean.interval or ()))
    return shown(mean.value) + f" ({ends})" * bool(ends)
