"""An evaluation's score with its error, as figures and as lines for the terminal."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from frugalzero.roles.messages import Evaluated

_FIRST_QUANTILES = (12.706, 4.303, 3.182, 2.776)  # of Student's t at 97.5%, by degrees of freedom
_OTHERS = {"random": "A random policy", "baseline": "Your controller"}


def interval(samples: Sequence[float]) -> list[float] | None:
    """For their mean, at 95%."""
    if (freedom := len(samples) - 1) < 1:
        return None
    if freedom <= len(_FIRST_QUANTILES):
        quantile = _FIRST_QUANTILES[freedom - 1]
    else:  # the Cornish-Fisher series
        quantile = 1.96 + 2.372 / freedom + 2.822 / freedom**2 + 2.556 / freedom**3
    mean, half = fmean(samples), quantile * stdev(samples) / math.sqrt(len(samples))
    return [mean - half, mean + half]


def _estimate(name: str, samples: Sequence[float]) -> dict[str, float]:
    ends = zip((f"{name}_low", f"{name}_high"), interval(samples) or (), strict=False)
    return {name: fmean(samples), **dict(ends)}


def figures_of(result: Evaluated) -> dict[str, Any]:
    """By their names in `metrics.jsonl`, after `eval/` or `final/`."""
    figures: dict[str, Any] = _estimate("score", result.scores)
    figures |= {"scores": result.scores, "cut_off": result.cut_off} | result.figures
    for name, theirs in result.beside.items():
        gains = [ours - other for ours, other in zip(result.scores, theirs, strict=False)]
        figures |= _estimate(f"{name}/score", theirs) | _estimate(f"{name}/gain", gains)
    return figures


def worded(figures: Mapping[str, Any], name: str = "score", sign: str = "") -> str:
    text = f"{figures[name]:{sign}.5g}"
    if f"{name}_low" not in figures:
        return text
    low, high = (f"{figures[f'{name}_{end}']:{sign}.5g}" for end in ("low", "high"))
    return f"{text} (95% interval {low} to {high})"


def further_lines(figures: Mapping[str, Any]) -> list[str]:
    """To follow that of the score."""
    lines = [f"Success rate: {figures['success']:.0%}."] if "success" in figures else []
    if "wins" in figures:
        lines.append("Wins {wins}, draws {draws}, losses {losses}.".format_map(figures))
    return lines + [
        f"{who} scores {worded(figures, f'{name}/score')}. On the same episodes, the agent gains "
        f"{worded(figures, f'{name}/gain', '+')}."
        for name, who in _OTHERS.items()
        if f"{name}/score" in figures
    ]
