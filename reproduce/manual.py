"""The results page's tables and figure, from the curves that there are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from frugalzero.report.reference import atari_baselines, published
from frugalzero.report.runs import Run
from reproduce import plan

Runs = Mapping[plan.Job, Run]
METHODS = ("EfficientZero V2", "TD-MPC2", "SimbaV2", "BRO")
MISSING = "not run"


def update(page: Path, runs: Runs) -> None:
    """Rewrites what stands between `<!-- NAME -->` and `<!-- end -->`."""
    tables = {"control": _control, "max_age": _ages, "long": _long}
    text = re.sub(
        r"(<!-- (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + _markdown(tables[found[2]](runs)) + found[3],
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    page.write_text(text, encoding="utf-8")
    _figure(runs).savefig(page.with_name("control.png"), dpi=80)


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    head, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *body))


def _mean(scores: Iterable[float | None]) -> float | None:
    """Only of a complete set."""
    every = list(scores)
    return None if None in every or not every else fmean(every)


def _shown(score: float | None) -> str:
    return MISSING if score is None else f"{score:.0f}"


def _published(game: str) -> list[float]:
    scores = {entry.method: entry.score for entry in published(game)}
    return [scores[method] for method in METHODS]


def _control(runs: Runs) -> list[list[str]]:
    rows = [["Task", *(f"Seed {seed}" for seed in plan.SEEDS), "Mean", "Minutes", *METHODS]]
    numbers = []
    for game in plan.CONTROL_TASKS:
        seeds = [runs.get(plan.control(game, seed)) for seed in plan.SEEDS]
        made = [run for run in seeds if run]
        scores = [run.final_score if run else None for run in seeds]
        minutes = max((run.wall_seconds / 60 for run in made), default=None)
        numbers.append([*scores, _mean(r.final_score for r in made), minutes, *_published(game)])
        rows.append([f"`{game}`", *map(_shown, numbers[-1])])
    return [*rows, ["Mean", *(_shown(_mean(column)) for column in zip(*numbers, strict=True))]]


def _outcome(run: Run | None, digits: int = 0) -> str:
    return f"{run.final_score:.{digits}f} in {run.wall_seconds:,.0f} s" if run else MISSING


def _ages(runs: Runs) -> list[list[str]]:
    return [
        ["`reanalyze.max_age`", *plan.AGES],
        *(
            [f"`{game}`", *(_outcome(runs.get(plan.aged(game, age))) for age in plan.AGES)]
            for game in plan.AGE_TASKS
        ),
    ]


def _long(runs: Runs) -> list[list[str]]:
    rows = [["Run", "Score", "For comparison"]]
    for game, seed in sorted(plan.ATARI):
        beside = "random {:g}, human {:g}".format(*atari_baselines(game))
        outcome = _outcome(runs.get(plan.atari(game, seed)), digits=1)
        rows.append([f"`atari_cpu`, {game}, seed {seed}", outcome, beside])
    paper = "`dmc_state`, `cartpole_swingup`, 20,000 transitions"
    return [*rows, [paper, _outcome(runs.get(plan.PAPER)), "the paper's curve about 680"]]


def _figure(runs: Runs) -> Figure:
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    grid = figure.subplots(2, 4, sharex=True, sharey=True)
    for axes, game in zip(grid.flat, plan.CONTROL_TASKS, strict=True):
        for seed, style in zip(plan.SEEDS, ("-", "--", ":"), strict=True):
            if run := runs.get(plan.control(game, seed)):
                frames, scores = run.score_by_frames.T
                axes.plot(frames / 1000, scores, style, color="C0", label=f"seed {seed}")
        for index, (method, score) in enumerate(zip(METHODS, _published(game), strict=True)):
            axes.plot(100, score, "osD^"[index], color=f"C{index + 1}", mfc="none", label=method)
        axes.set(title=game, xlim=(0, 105), ylim=(0, 1040))
        axes.grid(alpha=0.3)
    lines = {line.get_label(): line for axes in grid.flat for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    figure.supxlabel("Thousands of frames")
    figure.supylabel("Evaluation score")
    return figure
