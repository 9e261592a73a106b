"""Sorting runs by game, and by the settings in which they differ."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, TypeVar, get_args

from frugalzero.loggers.grouping import experiment
from frugalzero.report.reference import Published, published_beside
from frugalzero.report.runs import Run
from frugalzero.report.statistics import Estimate, averages
from frugalzero.settings import recipes
from frugalzero.settings.resolve import HARDWARE_KEYS
from frugalzero.settings.schema import KEYS

Label = TypeVar("Label")


@dataclass(frozen=True)
class Group:
    """The seeds of one experiment. Only those that finished count towards its scores."""

    label: str
    runs: list[Run]

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.finished]

    @cached_property
    def final(self) -> dict[str, Estimate]:
        return averages([_known(run.final_score for run in self.finished)])

    @property
    def best(self) -> float | None:
        scores = _known(run.best_score for run in self.finished)
        return fmean(scores) if scores else None


@dataclass(frozen=True)
class Game:
    name: str
    suite: str
    groups: list[Group]
    published: list[Published]

    @property
    def runs(self) -> list[Run]:
        return [run for group in self.groups for run in group.runs]


def by_game(runs: list[Run]) -> list[Game]:
    games = []
    for (suite, name), same in sorted(split(runs, lambda run: (run.suite, run.game)).items()):
        reference = max(map(published_beside, same), key=len)
        games.append(Game(name, suite, _groups(same, _differing(same)), reference))
    return games


def experiments_across(runs: list[Run]) -> list[Group]:
    """Groups that span several games."""
    # `auto` settings follow the game, so most keys count only if they differ within one.
    keys = _differing(runs) & {"agent_name", "data.total_transitions"}
    for same in split(runs, lambda run: run.game).values():
        keys |= _differing(same)
    return _groups(runs, keys)


def _differing(runs: list[Run]) -> set[str]:
    """The keys with several values. The hardware's count only between runs of the same seed."""
    keys = _varying([experiment(run.settings) for run in runs])

    def repeated(run: Run) -> str:
        return repr([run.settings.get(key) for key in ("env.base_seed", *sorted(keys))])

    twins = split(runs, repeated).values()
    varying = (key for same in twins for key in _varying([run.settings for run in same]))
    return keys | {*varying}.intersection(HARDWARE_KEYS)


def _varying(settings: list[dict[str, Any]]) -> set[str]:
    keys = {key for each in settings for key in each}
    return {key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)}


def _groups(runs: list[Run], keys: set[str]) -> list[Group]:
    tags = ", ".join(sorted({run.tag for run in runs}))

    if "algorithm" in keys:  # it stands for those of its own keys that vary with it alone
        each = split(runs, lambda run: run.settings.get("algorithm")).values()
        names = get_args(KEYS["algorithm"].type)
        implied = {key for name in names for key in recipes.option("algorithm", name)} - {
            "algorithm"
        }
        keys = keys - implied.difference(*map(_differing, each))

    def label(run: Run) -> str:
        return ", ".join(f"{key}={run.settings.get(key, '?')}" for key in sorted(keys)) or tags

    return [Group(name, same) for name, same in split(runs, label).items()]


def split(runs: list[Run], label: Callable[[Run], Label]) -> dict[Label, list[Run]]:
    parts: dict[Label, list[Run]] = {}
    for run in runs:
        parts.setdefault(label(run), []).append(run)
    return parts


def _known(scores: Iterable[float | None]) -> list[float]:
    return [score for score in scores if score is not None]
