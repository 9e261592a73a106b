"""Compiling would look like a hang, so the run says what it waits for."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from frugalzero.loggers.notices import notices

NOTICE = "Compiling the tree and the replay. It takes up to a minute, in the first run only."


class _Listener(event.Listener):
    """Hears Numba, which compiles a kernel when it is first called, unless its cache has it."""

    def on_start(self, event: event.Event) -> None:
        if event.data["dispatcher"].__module__.startswith("frugalzero."):
            notices.info(NOTICE)

    def on_end(self, event: event.Event) -> None:
        """Nothing to tell."""


class _Teller(logging.Handler):
    def __init__(self, say: Callable[[str], None], level: int) -> None:
        super().__init__(level)
        self._say, self._told = say, set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._told:
            self._told.add(text)
            self._say(text)


@contextmanager
def telling_of_compiling(say: Callable[[str], None], level: int = logging.INFO) -> Iterator[None]:
    """Each notice is told once."""
    notices.addHandler(teller := _Teller(say, level))
    try:
        with event.install_listener("numba:compile", _Listener()):
            yield
    finally:
        notices.removeHandler(teller)
