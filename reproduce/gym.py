"""The results page's tables of the defaults on Gymnasium, beside Stable-Baselines3."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from frugalzero.report.statistics import averages
from reproduce import plan
from reproduce.cells import MISSING, shown, with_interval
from reproduce.curves import Runs

_SOLVED = 475  # Gymnasium's threshold for CartPole-v1


def _seeds(runs: Runs, jobs: Iterable[plan.Job]) -> str:
    scores = [runs[job].final_score or 0.0 for job in jobs if job in runs]
    each = ", ".join(map(shown, scores)) or MISSING
    if len(scores) < len(plan.SEEDS):
        return each
    return f"{each}; mean {with_interval(averages([scores])['mean'])}"


def equal_transitions(runs: Runs) -> list[list[str]]:
    rows = [["Task", "Transitions", "FrugalZero", "Its best evaluation", "Minutes"]]
    rows[0] += ["PPO", "DQN or SAC"]
    for game, budget in plan.GYM_TASKS.items():
        ours = [plan.gym(game, seed) for seed in plan.SEEDS]
        made = [runs[job] for job in ours if job in runs]
        peers = zip(*(plan.sb3(game, seed) for seed in plan.SEEDS), strict=True)
        rows.append(
            [
                game,
                f"{budget:,}",
                _seeds(runs, ours),
                ", ".join(shown(run.best_score) for run in made),
                shown(max((run.wall_seconds / 60 for run in made), default=None)),
                *(_seeds(runs, jobs) for jobs in peers),
            ]
        )
    return rows


def equal_time(runs: Runs) -> list[list[str]]:
    def outcome(jobs: Sequence[plan.Job]) -> str:
        if not (made := [runs[job] for job in jobs if job in runs]):
            return MISSING
        frames, seconds = fmean(x.frames for x in made), fmean(x.wall_seconds for x in made)
        return f"{_seeds(runs, jobs)}; {frames:,.0f} in {seconds:.0f} s"

    rows = [["Task", "FrugalZero", "PPO", "DQN or SAC"]]
    for game in plan.GYM_TASKS:
        agents = zip(*(plan.timed(game, seed) for seed in plan.SEEDS), strict=True)
        rows.append([game, *map(outcome, agents)])
    return rows


def cartpole(runs: Runs) -> list[list[str]]:
    rows = [["Transitions", "Solved", "Seeds that were not"]]
    for jobs in zip(*map(plan.cartpole, plan.CARTPOLE_SEEDS), strict=True):
        if made := {job.seed: runs[job] for job in jobs if job in runs}:
            scores = {seed: run.final_score or 0.0 for seed, run in made.items()}
            short = [f"{seed} ({shown(it)})" for seed, it in scores.items() if it < _SOLVED]
            rows.append(
                [
                    f"{max(run.frames for run in made.values()):,.0f}",
                    f"{len(made) - len(short)} of {len(made)}",
                    ", ".join(short) or "none",
                ]
            )
    return rows
