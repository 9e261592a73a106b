"""What a run shows while it trains: a live display on a terminal, or else plain lines."""

import sys
from collections import deque
from datetime import timedelta
from typing import Self

import rich.console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from frugalzero.loggers.progress import Progress
from frugalzero.loggers.terminal import printable, reader_may_leave, say
from frugalzero.settings.schema import Config

REDRAW_SECONDS = 0.25
LINE_SECONDS = 5.0
RATE_SECONDS = 60.0  # long enough to span the pauses for evaluation


class Console:
    """Times come from `Progress.wall_seconds`. `say` may be called from any thread."""

    def __init__(self, config: Config) -> None:
        self._transitions = config.data.total_transitions
        self._updates = config.total_updates
        self._latest: Progress | None = None
        self._shown: deque[Progress] = deque()  # the stretch over which rates are measured
        self._live: Live | None = None

    def __enter__(self) -> Self:
        terminal = rich.console.Console()
        # Rich alone would take FORCE_COLOR for a terminal, and fill a log file with redraws.
        if sys.stdout and sys.stdout.isatty() and terminal.is_interactive:
            self._live = Live(
                console=terminal, auto_refresh=False, redirect_stderr=sys.stderr.isatty()
            )
            with reader_may_leave(sys.stdout):
                self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._latest and self._latest != self._shown[-1]:
            self._show(self._latest)
        if live := self._live:
            self._live = None
            with reader_may_leave(sys.stdout):
                live.stop()

    def update(self, progress: Progress) -> None:
        if self._latest and progress.updates < self._latest.updates:
            self._shown.clear()  # the run went back to a checkpoint
        self._latest = progress
        period = REDRAW_SECONDS if self._live else LINE_SECONDS
        if not self._shown or progress.wall_seconds - self._shown[-1].wall_seconds >= period:
            self._show(progress)

    def say(self, text: str) -> None:
        if live := self._live:
            with reader_may_leave(sys.stdout):
                live.console.print(Text(printable(text, sys.stdout)), soft_wrap=True)
        else:
            say(text)

    def _show(self, now: Progress) -> None:
        shown = self._shown
        shown.append(now)
        # The warm-up, and the compiling before the first updates, say nothing of the later pace.
        while len(shown) > 1 and (
            shown[0].updates == 0 or now.wall_seconds - shown[1].wall_seconds > RATE_SECONDS
        ):
            shown.popleft()
        status = self._status(shown[0], now)
        counters = [("updates", now.updates, self._updates)]
        if self._transitions:
            counters.insert(0, ("transitions", now.transitions, self._transitions))
        if not self._live:
            counts = [f"{name} {done:,}/{total:,}" for name, done, total in counters]
            self.say(" | ".join([*counts, status]))
            return
        bars = Table.grid(padding=(0, 2))
        for name, done, total in counters:
            bars.add_row(name, ProgressBar(total, done, width=40), f"{done:,}/{total:,}")
        with reader_may_leave(sys.stdout):
            self._live.update(rich.console.Group(bars, Text(status)), refresh=True)

    def _status(self, then: Progress, now: Progress) -> str:
        parts = []
        if now.latest_score is not None:
            best = "" if now.best_score is None else f" (best {now.best_score:,.1f})"
            parts.append(f"score {now.latest_score:,.1f}{best}")
        seconds = now.wall_seconds - then.wall_seconds
        if seconds > 0:
            parts.append(f"{(now.updates - then.updates) / seconds:,.1f} updates/s")
        parts.append(f"{_clock(now.wall_seconds)} elapsed")
        work = (
            (self._transitions - now.transitions, now.transitions - then.transitions),
            (self._updates - now.updates, now.updates - then.updates),
        )
        open_work = [(left, made) for left, made in work if left > 0]
        if open_work and all(made > 0 for _, made in open_work):
            parts.append(f"{_clock(seconds * max(left / made for left, made in open_work))} left")
        return " | ".join(parts)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
