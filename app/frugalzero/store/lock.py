"""One process at a time holds a run folder.

The system drops a lock when its process ends, but a shared file system may keep that of a node
which died. So the holder also renews a lease, and a lock whose lease has run out is taken over.
"""

import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from frugalzero.errors import Refused
from frugalzero.loggers.terminal import say
from frugalzero.store.folder import Anchor

RENEW_SECONDS, LEASE_SECONDS = 2.0, 60.0
_LOCK, _LEASE = "logs/.lock", "logs/.lease"


@contextmanager
def held(folder: Path) -> Iterator[None]:
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    while True:
        try:
            lock = FileLock(folder / _LOCK).acquire(blocking=False)
            break
        except Timeout:
            _outwait(folder)
    with lock, _leased(Anchor(folder)):
        yield


def _outwait(folder: Path) -> None:
    """Remove the lock if its holder is dead. The nodes' clocks need not agree."""
    lease = _read(folder)
    going = f"{folder} belongs to a run that is still going"
    # Since this machine started, its locks have ended with their processes.
    if not lease or (
        lease["host"] == socket.gethostname() and abs(lease["boot"] - psutil.boot_time()) < 30
    ):
        raise Refused(f"{going}. Stop that first.")
    say(f"{folder} is locked from {lease['host']}. Waiting {LEASE_SECONDS:g} s for a sign of life.")
    deadline = time.monotonic() + LEASE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(RENEW_SECONDS / 4)
        if (now := _read(folder)) and now != lease:
            raise Refused(f"{going} on {now['host']}. Stop that first.")
        if not now:
            return  # it has just ended
    (folder / _LOCK).unlink(missing_ok=True)


@contextmanager
def _leased(folder: Anchor) -> Iterator[None]:
    holder = {"host": socket.gethostname(), "boot": psutil.boot_time(), "id": secrets.token_hex(8)}
    ended = threading.Event()

    def renew() -> None:
        # In place and at one length, so that a full disk or a kill leaves the lease whole.
        lease = json.dumps(holder | {"at": time.time_ns()}).encode()
        with suppress(OSError), open(folder.path / _LEASE, "wb", opener=_without_emptying) as file:
            file.write(lease)
            file.truncate()

    def keep() -> None:
        while not ended.wait(RENEW_SECONDS):
            if (lease := _read(folder.path)) and lease["id"] != holder["id"]:
                # This node was cut off, and not dead. An orderly end would write to the folder.
                say(f"{folder.name} was taken over by a run on {lease['host']}.", error=True)
                os._exit(1)
            renew()

    renew()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        ended.set()
        keeper.join()
        with suppress(OSError):
            (folder.path / _LEASE).unlink()


def _without_emptying(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_TRUNC, 0o666)


def _read(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        lease = json.loads((folder / _LEASE).read_bytes())
        return {name: lease[name] for name in ("host", "boot", "id", "at")}
    return None
