"""A `Player` in a process of its own: the parent's handle and, run as a module, the child.

`multiprocessing` would run the user's script again in the child, import torch with it, and leave
a resource tracker behind. A plain subprocess on a socket pair does none of that.
"""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

from frugalzero.envs.player import Player
from frugalzero.errors import JobError
from frugalzero.host.signals import stopping_signals

CLOSE_SECONDS = 2.0  # for an environment to close, once its parent has gone or let go


class PlayerProcess:
    """Each `send` has one reply, as has the start. A reply is a result or an exception."""

    def __init__(self, *arguments: Any) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,  # never written: its end tells the child that we are gone
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent, even while the child starts
            )
        self._pipe = Connection(ours.detach())
        self.send(*arguments)

    def send(self, *message: Any) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports a dead child
            self._pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def receive(self) -> Any:
        try:
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            self.join()
            status = self._child.returncode
            return RuntimeError(f"An environment's process ended with status {status}.")

    def release(self) -> None:
        self._pipe.close()
        if self._child.stdin:
            self._child.stdin.close()

    def join(self) -> None:
        try:
            self._child.wait(CLOSE_SECONDS + 1)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()


def _serve(pipe: Connection) -> None:
    player = None
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            message = pipe.recv()
            reply: Any = None
            try:
                if player is None:
                    player = Player(*message)
                else:
                    reply = getattr(player, message[0])(*message[1:])
            except JobError as error:
                reply = error
            except Exception:  # as text, since the user's exception may not survive pickling
                reply = RuntimeError(f"In an environment's process:\n{traceback.format_exc()}")
            pipe.send_bytes(pickle.dumps(reply, pickle.HIGHEST_PROTOCOL))
    if player is not None:
        player.close()


def _end_with_parent() -> None:
    """Ends this process even when its environment hangs."""
    os.read(0, 1)
    time.sleep(CLOSE_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    # A scheduler signals every process of a job; the parent decides when this one stops.
    for number in stopping_signals():
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _serve(Connection(int(sys.argv[1])))
