"""A game's learning curves, and the performance profile over Atari's games."""

import io
import textwrap
import warnings
from collections.abc import Callable
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from frugalzero.report.atari import Benchmark
from frugalzero.report.groups import Game
from frugalzero.spec import Array

COLOURS = (
    *("#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04"),
    *("#0891b2", "#dc2626", "#7c3aed", "#65a30d", "#78350f"),
)
GREY = "#4b5563"
MOST_POINTS = 200
STYLE: Any = {
    "text.parse_math": False,  # names and tags are the user's text
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e5e7eb",
}


def learning_curves(game: Game) -> bytes:
    return _png(lambda: _draw(game))


def performance_profile(atari: Benchmark) -> bytes:
    return _png(lambda: _draw_profile(atari))


def _png(draw: Callable[[], Figure]) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page's tables show such text
        png = io.BytesIO()
        draw().savefig(png, format="png", dpi=150)
    return png.getvalue()


def _draw_profile(atari: Benchmark) -> Figure:
    figure = Figure((11.5, 4), layout="constrained")
    axes, thresholds = figure.subplots(), np.linspace(0, 4, 401)
    agents = atari.experiments + atari.published
    for agent, colour in zip(agents, cycle(COLOURS)):
        style: Any = {"lw": 1, "ls": "--"} if agent.source else {"lw": 2.2, "zorder": 3}
        axes.step(thresholds, agent.profile(thresholds), color=colour, **style)
    labels = [textwrap.fill(agent.label, 40, max_lines=3) for agent in agents]
    figure.legend(list(axes.lines), labels, loc="outside right upper", frameon=False)
    axes.set(xlabel="human-normalised score", ylabel="share of runs above it", xlim=(0, 4))
    return figure


def band(curves: list[Array], held: bool = False) -> tuple[Array, Array]:
    """Common x [points] and each curve's y there [curves, points], NaN outside its own span.

    One that is `held` keeps its last y, so that their mean ends at the mean of their ends.
    """
    grid = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    if len(grid) > MOST_POINTS:
        grid = grid[np.linspace(0, len(grid) - 1, MOST_POINTS).astype(int)]
    after = None if held else np.nan
    return grid, np.stack(
        [np.interp(grid, x, y, np.nan, after) for x, y in map(np.transpose, curves)]
    )


def _draw(game: Game) -> Figure:
    figure = Figure(layout="constrained")
    figure.suptitle(textwrap.shorten(game.title, 120), fontweight="bold", fontsize=11)
    by_frames, by_time, training = figure.subplots(1, 3)
    by_time.sharey(by_frames)
    longest = max(run.wall_seconds or 0 for run in game.runs)
    unit, seconds = next(
        (unit, seconds)
        for unit, seconds in (("hours", 3600), ("minutes", 60), ("seconds", 1))
        if longest >= 3 * seconds or seconds == 1
    )
    by_frames.set(xlabel="frames", ylabel="evaluation score")
    by_time.set(xlabel=f"wall time ({unit})", ylabel="evaluation score")
    training.set(xlabel="frames", ylabel="training return")

    legend = []
    for group, colour in zip(game.groups, cycle(COLOURS)):
        parts = [(group.finished, True)] + [
            ([run], False) for run in group.runs if not run.finished
        ]
        for runs, finished in parts:
            _plot(by_frames, [run.score_by_frames for run in runs], colour, finished)
            _plot(by_time, [run.score_by_seconds / (seconds, 1) for run in runs], colour, finished)
            _plot(training, [_smooth(run.return_by_frames) for run in runs], colour, finished)
        legend.append((Line2D([], [], color=colour, lw=2), group.label))
    if not all(run.finished for run in game.runs):
        legend.append((Line2D([], [], color=GREY, lw=1, ls="--"), "a run that did not finish"))
    reach = max(run.frames or 0 for run in game.runs)
    for entry, marker in zip(game.published, cycle("*s^Dvo")):
        if entry.frames <= 2 * reach:  # further out, it would squeeze the curves into a corner
            (point,) = by_frames.plot(entry.frames, entry.score, marker, color=GREY, mfc="none")
            legend.append((point, f"{entry.method} (published)"))

    for axes in (by_frames, by_time, training):
        axes.set_xlim(left=0)
        if not axes.lines:
            axes.text(0.5, 0.5, "nothing recorded", ha="center", transform=axes.transAxes)
    for axes in (by_frames, training):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    labels = [textwrap.fill(label, 140, max_lines=3) for _, label in legend]
    columns = max(1, min(4, 140 // (8 + max(map(len, labels)))))
    handles = [handle for handle, _ in legend]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    lines = sum(label.count("\n") + 1 for label in labels)
    figure.set_size_inches(11.5, 3.4 + 0.2 * lines / columns)
    return figure


def _plot(axes: Axes, curves: list[Array], colour: str, finished: bool) -> None:
    curves = [curve for curve in curves if len(curve)]
    if not curves:
        return
    x, ys = band(curves, held=finished)
    style: Any = {"lw": 1.8} if finished else {"lw": 1, "ls": "--"}
    axes.plot(x, np.nanmean(ys, 0), color=colour, marker="." if len(x) < 8 else "", **style)
    axes.fill_between(x, np.nanmin(ys, 0), np.nanmax(ys, 0), color=colour, alpha=0.15, lw=0)


def _smooth(curve: Array) -> Array:
    """Means of consecutive episodes, at most 40 of them."""
    if len(curve) == 0:
        return curve
    return np.stack([part.mean(0) for part in np.array_split(curve, min(40, len(curve)))])
