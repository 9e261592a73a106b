"""The process that holds `env.instances`: the driver's handle, a role's stand-in, and the process.

It is the driver's child, so it outlives the restarts of roles, and closes the environments however
the driver ends. Roles reach it through a socket in a folder that only this user can enter.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Client, Connection, Listener
from queue import Empty
from typing import Any

from frugalzero.errors import BadData
from frugalzero.host.signals import stopping_signals
from frugalzero.roles.messages import Grant, Result
from frugalzero.roles.rig import Rig
from frugalzero.roles.setup import Setup
from frugalzero.runtime.compute import computing, importing
from frugalzero.runtime.processes import python_path
from frugalzero.runtime.scratch import scratch_folder

_SECONDS_TO_CLOSE = 120.0  # for the step under way, and then the environment's own `close`
_GLANCE_SECONDS = 0.2


class RigProcess:
    def __init__(self, address: str) -> None:
        self.address = address
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, address],
            stdin=subprocess.PIPE,  # a byte closes the environments, and its end the process too
            bufsize=0,
            env=os.environ | python_path(),
            start_new_session=True,  # Ctrl-C is for the driver
        )
        while not os.access(f"{address}.ready", os.F_OK) and self._child.poll() is None:
            time.sleep(0.01)

    def ask(self, method: str, *arguments: Any) -> Any:
        with _connected(self.address) as pipe:
            return _ask(pipe, lambda: None, method, *arguments)

    def close_environments(self) -> None:
        """It does not wait, so a signal's handler may call it."""
        with suppress(OSError, ValueError):
            assert self._child.stdin
            self._child.stdin.write(b"c")

    def end(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()
        self._child.wait()


@contextmanager
def rig_process() -> Iterator[RigProcess]:
    with scratch_folder() as folder:
        rig = RigProcess(str(folder / "rig"))
        try:
            yield rig
        finally:
            rig.end()


class RigRole:
    """In place of the data worker or the evaluator."""

    def __init__(self, setup: Setup, tick: Callable[[], None]) -> None:
        self._pipe, self._tick = _connected(str(setup.rig)), tick
        _ask(self._pipe, tick, "begin", setup)

    def step(self, grant: Grant) -> Result:
        result: Result = _ask(self._pipe, self._tick, "step", grant)
        return result

    def has_collected(self) -> bool:
        """In real time: whether a grant would be answered at once."""
        return bool(_ask(self._pipe, lambda: None, "fetchable"))

    def close(self) -> None:
        self._pipe.close()


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise BadData("The process that holds the environment has died.") from None


def _connected(address: str) -> Connection:
    with _reaching():
        return Client(address, "AF_UNIX")


def _ask(pipe: Connection, tick: Callable[[], None], *request: Any) -> Any:
    """Until the answer, an empty message is a sign of life."""
    with _reaching():
        pipe.send(request)
        while not (message := pipe.recv()):
            tick()
    if isinstance(message[0], Exception):
        raise message[0]
    return message[0]


def _attend(rig: Rig, pipe: Connection, closed: threading.Event) -> None:
    with suppress(EOFError, OSError), pipe:
        while True:
            answers, ticks = rig.ask(*pipe.recv()), rig.ticks
            while True:
                with suppress(Empty):
                    pipe.send((answers.get(timeout=_GLANCE_SECONDS),))
                    break
                if rig.ticks != ticks or closed.is_set():  # then the run is stopping
                    ticks = rig.ticks
                    pipe.send(())


def _listen(rig: Rig, listener: Listener, closed: threading.Event) -> None:
    while True:
        threading.Thread(target=_attend, args=(rig, listener.accept(), closed), daemon=True).start()


def _follow_the_driver(rig: Rig, closed: threading.Event) -> None:
    while os.read(0, 1):
        rig.close()
    rig.close()
    closed.wait(_SECONDS_TO_CLOSE)
    sys.stdout.flush()
    os._exit(0)


def _main(address: str) -> None:
    # A scheduler signals every process of a job; the driver decides when this one stops.
    for number in stopping_signals():
        signal.signal(number, lambda *_: None)
    sys.setswitchinterval(1e-4)  # the thread that acts never waits long for another
    rig, closed = Rig(lambda error: "".join(traceback.format_exception(error))), threading.Event()
    listener = Listener(address, "AF_UNIX")
    os.close(os.open(f"{address}.ready", os.O_CREAT))
    threading.Thread(target=_listen, args=(rig, listener, closed), daemon=True).start()
    following = threading.Thread(target=_follow_the_driver, args=(rig, closed))
    following.start()
    with ExitStack() as cleanup:
        cleanup.callback(closed.set)
        with importing():
            cleanup.enter_context(computing(1, "cpu"))
        rig.serve()
    following.join()


if __name__ == "__main__":
    _main(sys.argv[1])
