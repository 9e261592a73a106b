"""What every role's process does under Ray: it reports its pulse and its output."""

import io
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from frugalzero.roles.messages import Name
from frugalzero.roles.watchdog import Beat, Pulse
from frugalzero.runtime.driver import whereabouts
from frugalzero.runtime.scratch import USERS_HOME

BEAT_SECONDS = 1.0
_MOST_OUTPUT = 100_000  # characters between two beats


class Report(NamedTuple):
    name: Name
    life: int  # how often the role has been restarted
    beat: Beat
    place: dict[str, Any]
    output: str
    notices: tuple[str, ...] = ()  # all so far, for the console; many roles may have the same


class _Output(io.TextIOBase):
    """Stands in for standard output and error, whose text goes to the role's log."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._pieces, self._size = stream, list[str](), 0

    def write(self, text: str) -> int:
        if self._size < _MOST_OUTPUT:
            self._pieces.append(text)
            self._size += len(text)
        return len(text)

    def fileno(self) -> int:
        return int(self._stream.fileno())

    def take(self) -> str:
        pieces, self._pieces, self._size = self._pieces, [], 0
        return "".join(pieces)


class Heartbeat:
    def __init__(self, name: Name, life: int) -> None:
        if home := os.environ.get(USERS_HOME):
            os.environ["HOME"] = home
        elif home is not None:
            os.environ.pop("HOME", None)
        self.name, self.life = name, life
        self.pulse = Pulse(trusted=name.kind not in ("data", "evaluator"))
        self._notices: tuple[str, ...] = ()
        self._output = sys.stdout = sys.stderr = _Output(sys.stderr)

    def report(self) -> Report:
        place = whereabouts(self.name) | {"node": ray.get_runtime_context().get_node_id()}
        output = self._output.take()
        return Report(self.name, self.life, self.pulse.beat(), place, output, self._notices)

    def tell(self, notice: str) -> None:
        self._notices += (notice,)

    def start(self, storage: Any) -> None:
        threading.Thread(target=self._beat, args=(storage,), daemon=True).start()

    def _beat(self, storage: Any) -> None:
        with suppress(RayError):  # the supervisor sees for itself that the storage is gone
            while True:
                ray.get(storage.hear.remote(self.report()))
                time.sleep(BEAT_SECONDS)
