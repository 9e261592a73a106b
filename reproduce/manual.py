"""The results page's tables, from the curves that there are."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from frugalzero.report.runs import Run
from frugalzero.spec import Array
from reproduce import atari, control, curves, figures, gym, plan
from reproduce.cells import MISSING, shown
from reproduce.curves import Runs


def update(page: Path, kept: Path) -> None:
    """Rewrites what stands between `<!-- NAME -->` and `<!-- end -->`, and the figures."""
    runs = curves.scored(kept)
    tables = {
        "sizes": _sizes(runs),
        "gym": gym.equal_transitions(runs),
        "gym_timed": gym.equal_time(runs),
        "cartpole": gym.cartpole(runs),
        "control": control.tasks(runs, kept),
        "control_averages": control.averages(runs, kept),
        "pixels": _pixels(runs),
        "minatar": _minatar(runs),
        "atari": atari.games(runs),
        "atari_averages": atari.averages(runs),
        "atari_small": atari.single(runs, [plan.SMALL]),
        "paper": _paper(runs),
    }
    text = re.sub(
        r"(<!-- (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + _markdown(tables[found[2]]) + found[3],
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )
    page.write_text(text, encoding="utf-8")
    figures.gym(runs).savefig(page.with_name("gym.png"), dpi=80)
    figures.control(runs).savefig(page.with_name("control.png"), dpi=80)
    figures.atari(runs).savefig(page.with_name("atari.png"), dpi=80)


def _markdown(rows: Sequence[Sequence[str]]) -> str:
    head, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *body))


def _outcome(run: Run | None) -> str:
    return f"{run.final_score:.0f} in {run.wall_seconds:,.0f} s" if run else MISSING


def _sizes(runs: Runs) -> list[list[str]]:
    def outcomes(game: str, size: str) -> str:
        jobs = (plan.sized(game, size, seed) for seed in plan.SEEDS)
        return "; ".join(_outcome(runs[job]) for job in jobs if job in runs) or MISSING

    rows = [["Task", *(f"`{size}`" for size in plan.SIZES)]]
    for game in plan.SIZE_TASKS:
        rows.append([f"`{game}`", *(outcomes(game, size) for size in plan.SIZES)])
    return rows


def _pixels(runs: Runs) -> list[list[str]]:
    rows = [["Task", *(f"Seed {seed}" for seed in plan.SEEDS)]]
    for game in plan.PIXEL_TASKS:
        rows.append([f"`{game}`", *(_outcome(runs.get(plan.pixels(game, s))) for s in plan.SEEDS)])
    return rows


def _minatar(runs: Runs) -> list[list[str]]:
    def reaching(curve: Array, point: float) -> int:
        """The first evaluation from that point on, or else the last."""
        return min(int(np.searchsorted(curve[:, 0], point)), len(curve) - 1)

    rows = [["Agent", "Seed", "At equal transitions", "Seconds", "At equal time", "Transitions"]]
    for seed in plan.SEEDS:
        (name, first), *peers = plan.minatar(seed).items()
        if (ours := runs.get(first)) is None:
            continue
        score = f"{ours.final_score:.1f}"
        rows.append(
            [name, str(seed), score, shown(ours.wall_seconds), score, f"{ours.frames:,.0f}"]
        )
        for name, run in ((name, runs[job]) for name, job in peers if job in runs):
            seconds, early = run.score_by_seconds[reaching(run.score_by_frames, ours.frames)]
            frames, late = run.score_by_frames[reaching(run.score_by_seconds, ours.wall_seconds)]
            cells = f"{early:.1f}", shown(seconds), f"{late:.1f}", f"{frames:,.0f}"
            rows.append([name, str(seed), *cells])
    return rows


def _paper(runs: Runs) -> list[list[str]]:
    if (run := runs.get(plan.PAPER)) is None:
        return [["Score"], [MISSING]]
    *periodic, _ = run.score_by_frames
    return [
        ["Frames", *(f"{frames:,.0f}" for frames, _ in periodic), "Final", "Minutes"],
        [
            "Score",
            *(shown(score) for _, score in run.score_by_frames),
            shown(run.wall_seconds / 60),
        ],
    ]
