"""Scores as the results page shows them."""

from frugalzero.report.statistics import Estimate

MISSING = "not run"


def shown(score: float | None) -> str:
    return MISSING if score is None else f"{score:.0f}"


def with_interval(estimate: Estimate, decimals: int = 0) -> str:
    ends = " to ".join(f"{end:.{decimals}f}" for end in estimate.interval or ())
    return f"{estimate.value:.{decimals}f}" + f" ({ends})" * bool(ends)
