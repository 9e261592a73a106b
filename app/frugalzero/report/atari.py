"""Atari 100k as a whole: each experiment over its games, beside the published agents."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from frugalzero.report.groups import Game, experiments_across, split
from frugalzero.report.reference import (
    atari_baselines,
    atari_name,
    human_normalised,
    published_atari,
)
from frugalzero.report.statistics import Estimate, averages
from frugalzero.spec import Array


@dataclass(frozen=True)
class Aggregate:
    label: str
    scores: dict[str, list[float]]  # each run's final score, by game; a published agent's mean
    source: str | None = None  # of a published agent

    @property
    def games(self) -> int:
        return len(self.scores)

    @property
    def runs(self) -> int:
        return sum(map(len, self.scores.values()))

    @cached_property
    def normalised(self) -> list[list[float]]:
        known = atari_baselines()
        return [list(map(known[game].normalise, runs)) for game, runs in self.scores.items()]

    @cached_property
    def final(self) -> dict[str, Estimate]:
        return averages(self.normalised)

    def mean_on(self, game: str) -> float | None:
        return fmean(self.scores[game]) if game in self.scores else None

    def profile(self, thresholds: Array) -> Array:
        """The share of runs above each human-normalised threshold. Games weigh the same."""
        shares = [np.greater.outer(runs, thresholds).mean(0) for runs in self.normalised]
        return np.asarray(np.mean(shares, 0))


@dataclass(frozen=True)
class Benchmark:
    games: list[str]  # those that some experiment has played
    experiments: list[Aggregate]
    published: list[Aggregate]  # on those same games


def benchmark(games: list[Game]) -> Benchmark:
    finished = (run for game in games for run in game.runs if run.finished)
    runs = [run for run in finished if human_normalised(run) is not None]
    experiments = []
    for group in experiments_across(runs):
        seeds = split(group.runs, lambda run: str(atari_name(run.game)))
        scores = {game: [run.final_score or 0.0 for run in same] for game, same in seeds.items()}
        experiments.append(Aggregate(group.label, scores))
    played = sorted({game for each in experiments for game in each.scores})
    return Benchmark(played, experiments, published_on(played))


def published_on(games: list[str]) -> list[Aggregate]:
    """Highest mean first."""
    agents: dict[str, Aggregate] = {}
    for game in games:
        for entry in published_atari(game):
            agent = agents.setdefault(entry.method, Aggregate(entry.method, {}, entry.source))
            agent.scores[game] = [entry.score]
    return sorted(agents.values(), key=lambda agent: -agent.final["mean"].value)
