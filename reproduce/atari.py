"""The results page's Atari tables."""

from collections.abc import Iterable

from frugalzero.report.atari import Aggregate, published_on
from frugalzero.report.reference import atari_baselines
from frugalzero.report.statistics import AVERAGES
from reproduce import plan
from reproduce.cells import MISSING, with_interval
from reproduce.curves import Runs, played

METHODS = ("MuZero", "SPR", "IRIS", "EfficientZero V2")
_GROUPS = {
    "Tuned": plan.TUNING_GAMES,
    "Others": plan.OTHER_GAMES,
    "All": plan.ATARI_GAMES,
}


def _beside_the_published(runs: Runs, made: dict[str, list[plan.Job]]) -> list[Aggregate]:
    scores = {game: [runs[job].final_score or 0.0 for job in seeds] for game, seeds in made.items()}
    theirs = {agent.label: agent for agent in published_on(list(made))}
    return [Aggregate("`atari_cpu`", scores), *(theirs[method] for method in METHODS)]


def _score(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.{1 if abs(value) < 100 else 0}f}"


def games(runs: Runs) -> list[list[str]]:
    rows = [["Game", "Score by seed", "Human-normalised", "Minutes", *METHODS]]
    for game, seeds in played(runs, "atari", plan.ATARI_GAMES).items():
        ours, *theirs = _beside_the_published(runs, {game: seeds})
        rows.append(
            [
                game + "\\*" * (game in plan.TUNING_GAMES),
                "; ".join(map(_score, ours.scores[game])),
                f"{ours.final['mean'].value:.2f}",
                f"{max(runs[job].wall_seconds for job in seeds) / 60:.0f}",
                *(_score(agent.mean_on(game)) for agent in theirs),
            ]
        )
    return rows


def averages(runs: Runs) -> list[list[str]]:
    """Of seed 0 alone, so that the games are what is resampled."""
    rows = [["Games", "Agent", "Mean", "Median", "Interquartile mean"]]
    for label, group in _GROUPS.items():
        made = {game: seeds[:1] for game, seeds in played(runs, "atari", group).items()}
        ours, *theirs = _beside_the_published(runs, made)
        for agent in (ours, *theirs) if label == "All" else (ours,):
            cells = (with_interval(agent.final[name], 2) for name in AVERAGES)
            rows.append([f"{label}: {len(made)} of {len(group)}", agent.label, *cells])
    return rows


def single(runs: Runs, jobs: Iterable[plan.Job]) -> list[list[str]]:
    rows = [["Game", "Seed", "Score", "Minutes", "Random", "Human"]]
    for job in jobs:
        run = runs.get(job)
        made = [_score(run.final_score), f"{run.wall_seconds / 60:.0f}"] if run else [MISSING] * 2
        baselines = (f"{score:g}" for score in atari_baselines()[job.game])
        rows.append([job.game, str(job.seed), *made, *baselines])
    return rows
