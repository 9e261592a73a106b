"""The results page's tables of DeepMind Control from states."""

from pathlib import Path
from statistics import fmean

from frugalzero.report import statistics
from reproduce import curves, plan
from reproduce.cells import shown, with_interval
from reproduce.curves import Runs, played

_OTHER_SEARCHES = {"policy_alone": "Policy alone", "larger_search": "Larger search"}
_GROUPS = {"Tuned": plan.TUNED_TASKS, "Others": plan.OTHER_TASKS, "All": plan.CONTROL_TASKS}


def _by_search(runs: Runs, kept: Path, jobs: list[plan.Job]) -> list[tuple[float, ...]]:
    """The seeds' scores with the search of training, and then with each of the others."""
    others = list(_OTHER_SEARCHES)
    by_seed = ([runs[job].final_score or 0.0, *curves.finals(kept, job, others)] for job in jobs)
    return list(zip(*by_seed, strict=True))


def tasks(runs: Runs, kept: Path) -> list[list[str]]:
    rows = [["Task", "Frames", "Score", *_OTHER_SEARCHES.values(), "Minutes", *plan.METHODS]]
    for game, jobs in played(runs, "control", plan.CONTROL_TASKS).items():
        rows.append(
            [
                f"`{game}`" + "\\*" * (game in plan.TUNED_TASKS),
                f"{plan.control_frames(game):,}",
                *(", ".join(map(shown, seeds)) for seeds in _by_search(runs, kept, jobs)),
                shown(max(runs[job].wall_seconds for job in jobs) / 60),
                *map(shown, plan.rivals(game)),
            ]
        )
    return rows


def averages(runs: Runs, kept: Path) -> list[list[str]]:
    """Of each task's mean over its seeds, so that the tasks are what is resampled."""

    def means(jobs: list[plan.Job]) -> list[float]:
        return [fmean(seeds) for seeds in _by_search(runs, kept, jobs)]

    rows = [["Tasks", "Score", *_OTHER_SEARCHES.values(), *plan.METHODS]]
    for label, group in _GROUPS.items():
        made = played(runs, "control", group)
        each = [[*means(jobs), *plan.rivals(game)] for game, jobs in made.items()]
        if each:
            ours, *others = zip(*each, strict=True)
            mean = statistics.averages([ours])["mean"]
            cells = with_interval(mean), *(shown(fmean(column)) for column in others)
            rows.append([f"{label}: {len(made)} of {len(group)}", *cells])
    return rows
