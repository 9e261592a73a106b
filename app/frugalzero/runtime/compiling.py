"""Numba compiles the kernels when they are first called, which would look like a hang."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event

NOTICE = "Compiling the search and the replay. It takes up to a minute, in the first run only."


class _Listener(event.Listener):
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._told = say, False

    def on_start(self, event: event.Event) -> None:
        if not self._told and event.data["dispatcher"].__module__.startswith("frugalzero."):
            self._told = True
            self._say(NOTICE)

    def on_end(self, event: event.Event) -> None:
        """Nothing to tell."""


def telling_of_compiling(say: Callable[[str], None]) -> AbstractContextManager[object]:
    """Says so once, and not at all when the kernels are loaded from the cache."""
    return event.install_listener("numba:compile", _Listener(say))
