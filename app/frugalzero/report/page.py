"""Writes the report: one self-contained page, with its figures and tables beside it."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import jinja2

from frugalzero.errors import Refused
from frugalzero.loggers.terminal import say
from frugalzero.report.atari import benchmark
from frugalzero.report.groups import Game, by_game
from frugalzero.report.reference import atari_baselines, human_normalised
from frugalzero.report.runs import Run, find_runs
from frugalzero.report.statistics import AVERAGES
from frugalzero.report.table import atari_csv, runs_csv, scores_csv

_HEADINGS = {  # of the figures that stand beside a score
    "success": "Success rate",
    "wins": "Wins",
    "draws": "Draws",
    "losses": "Losses",
    "random/score": "Random",
    "baseline/score": "Your controller",
    "baseline/gain": "Gain on it",
}


def write_report(folder: Path) -> Path:
    """Report on all runs at or under `folder`, into `folder`. Returns the page's path."""
    runs, unreadable = find_runs(folder)
    if not runs:
        raise Refused(
            f"report.runs={folder} holds no {'readable ' if unreadable else ''}run. "
            "Name a run folder, or a folder above some."
        )
    if unreadable:
        say(f"Left out, since they cannot be read: {', '.join(unreadable)}", error=True)
    return write_page(folder, runs, unreadable)


def write_page(folder: Path, runs: list[Run], unreadable: Sequence[str] = ()) -> Path:
    from frugalzero.report import figures  # matplotlib is slow to import

    games = by_game(runs)
    atari = benchmark(games)
    files = {_figure_name(game): figures.learning_curves(game) for game in games}
    texts = {
        "report.csv": scores_csv(games, atari.experiments),
        "report-runs.csv": runs_csv(games),
    }
    if atari.games:
        files["report-profile.png"] = figures.performance_profile(atari)
        texts["report-atari.csv"] = atari_csv(atari)
    texts["report.html"] = _template().render(
        title=folder.resolve().name,
        runs=runs,
        unreadable=unreadable,
        games=games,
        figures={name: base64.b64encode(png).decode() for name, png in files.items()},
        atari=atari,
        baselines=atari_baselines(),
        colours=figures.COLOURS,
        averages=AVERAGES,
        headings=_HEADINGS,
    )
    files |= {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    try:
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise Refused(f"report.runs={folder} must be a folder you can write to: {error}") from None
    return folder / "report.html"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "score": _score,
        "count": lambda number: "" if number is None else f"{number:,.0f}",
        "clock": lambda seconds: "" if seconds is None else timedelta(seconds=round(seconds)),
        "figure_name": _figure_name,
        "human_normalised": human_normalised,
    }
    return environment.get_template("page.html")


def _score(score: float | None) -> str:
    if score is None:
        return "\N{EN DASH}"
    return f"{score:,.1f}" if abs(score) >= 10 else f"{score:.3g}"


def _figure_name(game: Game) -> str:
    name = f"{game.suite}-{game.title}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:80]
    if safe != name:  # two games must not share a file
        safe += "-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"report-{safe}.png"
