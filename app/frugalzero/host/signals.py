"""The first SIGINT, SIGTERM or SIGHUP asks the run to save and stop. A second ends it at once."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from frugalzero.errors import Interrupted

_ECHO_SECONDS = 0.5  # a launcher may pass on a signal that the whole process group got anyway


class StoppedInWandb(Interrupted):
    """The dashboard's Stop button is meant for one run, so a sweep goes on."""

    def __init__(self, message: str = "Stopped from W&B.", number: int = signal.SIGINT) -> None:
        super().__init__(message, number)


def stopping_signals() -> list[signal.Signals]:
    """Under `nohup`, a closed terminal is to stop nothing."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hang_up]


class Signals:
    def __init__(
        self, urgent: Callable[[], bool], first: Callable[[], None] = lambda: None
    ) -> None:
        self.received: int | None = None
        self._first = first  # is called at once
        self._urgent = urgent  # whether a second signal may still raise
        self._at = 0.0
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in stopping_signals():
                self._before[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _: object) -> None:
        if self.received is None:
            self.received, self._at = number, time.monotonic()
            self._first()
        elif number == signal.SIGHUP:
            return  # a terminal and its shell each send one, and nobody is there to be impatient
        elif time.monotonic() - self._at > _ECHO_SECONDS and self._urgent():
            raise Interrupted("Stopped at once, without a new checkpoint.", self.received)


def stoppable(cleanup: ExitStack, wanted: bool) -> Callable[[], None]:
    """A function that raises once a signal has come, so that `cleanup` runs, between steps."""
    if not wanted:
        return lambda: None
    signals = cleanup.enter_context(Signals(lambda: True))

    def check() -> None:
        if number := signals.received:
            raise Interrupted(f"Stopped by {signal.Signals(number).name}.", number)

    return check
