"""Sorting runs by game, and by the settings in which they differ."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from statistics import fmean
from typing import Any, get_args

from frugalzero.loggers.grouping import experiment
from frugalzero.report.reference import Published, published_beside
from frugalzero.report.runs import Run
from frugalzero.report.statistics import Estimate, averages
from frugalzero.settings import recipes
from frugalzero.settings.resolve import HARDWARE_KEYS
from frugalzero.settings.schema import KEYS

_MOST_KEYS = 3  # in the name of a group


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
        """The interval is over the runs or, for a single one, over its episodes."""
        estimates = averages([_known(run.final_score for run in self.finished)])
        if len(self.finished) == 1 and estimates and "score_low" in self.figures:
            ends = self.figures["score_low"], self.figures["score_high"]
            estimates["mean"] = Estimate(estimates["mean"].value, ends)
        return estimates

    @cached_property
    def figures(self) -> dict[str, float]:
        """Of the final evaluations, each over the runs that have it."""
        finals = [run.final for run in self.finished]
        names = dict.fromkeys(name for final in finals for name in final)
        return {name: fmean(final[name] for final in finals if name in final) for name in names}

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
    arguments: str = ""  # its `env.kwargs`

    @property
    def title(self) -> str:
        return f"{self.name} ({self.arguments})" if self.arguments else self.name

    @property
    def own_figures(self) -> list[str]:
        """The names of the environment's own."""
        names = {name for group in self.groups for name in group.figures}
        return sorted({name.split("/")[1] for name in names if name.startswith("info/")})

    @property
    def runs(self) -> list[Run]:
        return [run for group in self.groups for run in group.runs]


def by_game(runs: list[Run]) -> list[Game]:
    games = []
    tasks = split(runs, lambda run: (run.suite, run.game, run.arguments))
    for (suite, name, arguments), same in sorted(tasks.items()):
        reference = max(map(published_beside, same), key=len)
        games.append(Game(name, suite, _groups(same, _differing(same)), reference, arguments))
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
    groups = list(
        split(runs, lambda run: repr([run.settings.get(k) for k in sorted(keys)])).values()
    )
    if len(groups) < 2:
        return [Group(", ".join(sorted({run.tag for run in runs})), same) for same in groups]
    typed = [_typed(same[0], keys) for same in groups]
    shared = set.intersection(*map(set, typed))
    by_typing = [", ".join(x for x in words if x not in shared) or "defaults" for words in typed]
    few = _essential(runs, keys)
    by_keys = [", ".join(_setting(same[0], key) for key in sorted(few)) for same in groups]
    by_folder = [_folder(same, runs) for same in groups]
    usable = [by_typing] * all(run.typed for run in runs) + [by_keys] * (len(few) <= _MOST_KEYS)
    labels = next((each for each in usable if len(set(each)) == len(each)), by_folder)
    return list(map(Group, labels, groups))


def _typed(run: Run, keys: set[str]) -> list[str]:
    return [x if "=" in x else _setting(run, x) for x in run.typed if "=" in x or x in keys]


def _setting(run: Run, key: str) -> str:
    value = str(run.settings.get(key, "?"))
    if value.startswith("/"):  # of a run folder or a file, the end says enough
        value = "/".join(PurePath(value).parts[1:][-2:])
    return f"{key}={value}"


def _essential(runs: list[Run], keys: set[str]) -> set[str]:
    """An algorithm stands for those of its own keys that vary with it alone."""
    if "algorithm" not in keys:
        return keys
    each = split(runs, lambda run: run.settings.get("algorithm")).values()
    names = get_args(KEYS["algorithm"].type)
    implied = {key for name in names for key in recipes.option("algorithm", name)} - {"algorithm"}
    return keys - implied.difference(*map(_differing, each))


def _folder(same: list[Run], runs: list[Run]) -> str:
    """The one that holds these runs and no others, or else the first's."""
    common = PurePath(os.path.commonpath([run.name for run in same]))
    if sum(PurePath(run.name).is_relative_to(common) for run in runs) == len(same):
        return str(common)
    return same[0].name + f" and {len(same) - 1} more" * (len(same) > 1)


def split[Label](runs: list[Run], label: Callable[[Run], Label]) -> dict[Label, list[Run]]:
    parts: dict[Label, list[Run]] = {}
    for run in runs:
        parts.setdefault(label(run), []).append(run)
    return parts


def _known(scores: Iterable[float | None]) -> list[float]:
    return [score for score in scores if score is not None]
