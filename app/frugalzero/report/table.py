"""The page's tables as CSV."""

import csv
import io
from typing import Any

from frugalzero.report.atari import Aggregate, Benchmark
from frugalzero.report.groups import Game
from frugalzero.report.reference import atari_baselines, human_normalised
from frugalzero.report.statistics import AVERAGES, Estimate

_BESIDE = ("score_low", "score_high", "success", "random/score", "baseline/score", "baseline/gain")


def scores_csv(games: list[Game], aggregates: list[Aggregate]) -> str:
    """A row for each group, then one for each Atari aggregate."""
    rows = [
        {"game": game.title, "group": group.label}
        | {"runs": len(group.runs), "finished": len(group.finished)}
        | _final(group.final)
        | {"best_mean": group.best}
        for game in games
        for group in game.groups
    ]
    rows += [
        {"game": f"Atari, human-normalised, {total.games} of 26 games", "group": total.label}
        | {"runs": total.runs, "finished": total.runs}
        | _final(total.final)
        for total in aggregates
    ]
    return _csv(rows)


def atari_csv(atari: Benchmark) -> str:
    """A row for each agent and game."""
    return _csv(
        [
            {"game": game, "agent": agent.label, "score": score}
            | {"human_normalised": atari_baselines()[game].normalise(score), "source": agent.source}
            for game in atari.games
            for agent in atari.experiments + atari.published
            if (score := agent.mean_on(game)) is not None
        ]
    )


def runs_csv(games: list[Game]) -> str:
    return _csv(
        [
            {
                "game": game.title,
                "group": group.label,
                "run": run.name,
                "tag": run.tag,
                "seed": run.settings.get("env.base_seed"),
                "status": run.status,
                "frames": run.frames,
                "wall_seconds": run.wall_seconds,
                "final_score": run.final_score,
                "best_score": run.best_score,
                "human_normalised": human_normalised(run),
            }
            | {f"final_{name}".replace("/", "_"): run.final.get(name) for name in _BESIDE}
            for game in games
            for group in game.groups
            for run in group.runs
        ]
    )


def _final(estimates: dict[str, Estimate]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name in AVERAGES:
        estimate = estimates.get(name)
        low, high = (estimate and estimate.interval) or (None, None)
        value = estimate.value if estimate else None
        cells |= {f"final_{name}": value, f"final_{name}_low": low, f"final_{name}_high": high}
    return cells


def _csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows({column: _inert(cell) for column, cell in row.items()} for row in rows)
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + cell
    return cell
