"""Averages over runs, with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frugalzero.spec import Array

RESAMPLES = 5000
AVERAGES = ("mean", "median", "iqm")


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None  # 95%; None when there is nothing to resample


def averages(scores_by_game: Sequence[Sequence[float]]) -> dict[str, Estimate]:
    """Each of `AVERAGES`, or none without scores. Runs are resampled within each game.

    Over several games, the mean and median are those of the games' means, and the interquartile
    mean is that of all runs. Where each has a single run, the games are resampled instead.
    """
    games = [np.array(scores, dtype=float) for scores in scores_by_game if len(scores)]
    if not games:
        return {}
    if all(len(scores) == 1 for scores in games):
        games = [np.concatenate(games)]
    rng = np.random.default_rng(0)
    observed = _averages([scores[None] for scores in games])
    resampled = _averages([rng.choice(scores, (RESAMPLES, len(scores))) for scores in games])
    lows, highs = np.percentile(resampled, [2.5, 97.5], axis=1).tolist()
    repeated = any(len(scores) > 1 for scores in games)
    return {
        name: Estimate(float(value), (low, high) if repeated else None)
        for name, value, low, high in zip(AVERAGES, observed[:, 0], lows, highs, strict=True)
    }


def _averages(games: list[Array]) -> Array:
    """From [samples, runs] for each game to [averages, samples]."""
    runs = np.sort(np.hstack(games), axis=1)
    units = runs if len(games) == 1 else np.column_stack([game.mean(1) for game in games])
    cut = runs.shape[1] // 4
    middle = runs[:, cut : runs.shape[1] - cut]
    return np.stack([units.mean(1), np.median(units, axis=1), middle.mean(1)])
