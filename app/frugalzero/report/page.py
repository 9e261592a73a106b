"""Writes the report: one self-contained page, with its figures and tables beside it."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import jinja2

from frugalzero.errors import Refused
from frugalzero.outputs.printing import say
from frugalzero.report.groups import Game, atari_aggregates, by_game
from frugalzero.report.reference import human_normalised
from frugalzero.report.runs import Run, find_runs
from frugalzero.report.statistics import AVERAGES
from frugalzero.report.table import runs_csv, scores_csv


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
    from frugalzero.report.figures import COLOURS, learning_curves  # matplotlib is slow to import

    games = by_game(runs)
    aggregates = atari_aggregates(games)
    figures = [learning_curves(game) for game in games]
    page = _template().render(
        title=folder.resolve().name,
        runs=runs,
        unreadable=unreadable,
        games=games,
        figures=[base64.b64encode(png).decode() for png in figures],
        aggregates=aggregates,
        colours=COLOURS,
        averages=AVERAGES,
    )
    texts = {
        "report.csv": scores_csv(games, aggregates),
        "report-runs.csv": runs_csv(games),
        "report.html": page,
    }
    files = dict(zip(map(_figure_name, games), figures, strict=True))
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
        "human_normalised": human_normalised,
    }
    return environment.get_template("page.html")


def _score(score: float | None) -> str:
    if score is None:
        return "\N{EN DASH}"
    return f"{score:,.1f}" if abs(score) >= 10 else f"{score:.3g}"


def _figure_name(game: Game) -> str:
    name = f"{game.suite}-{game.name}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:80]
    if safe != name:  # two games must not share a file
        safe += "-" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"report-{safe}.png"
