"""What a runtime needs from the process that started the run."""

import os
import re
import socket
import traceback
from typing import Any, Protocol

from frugalzero.errors import JobError, RunFailed
from frugalzero.roles.messages import Name
from frugalzero.roles.monitor import Status

REPLAY, STORAGE, WATCHDOG = Name("replay"), Name("storage"), Name("watchdog")


class RoleLost(RunFailed):
    """A role that the run cannot do without died or hung. The last checkpoint is the cure."""


class Driver(Protocol):
    @property
    def stop_wanted(self) -> bool: ...

    def hear(self, status: Status) -> None: ...

    def say(self, text: str) -> None: ...

    def log(self, role: str, text: str) -> None: ...

    def locate(self, roles: list[dict[str, Any]]) -> None: ...


def whereabouts(name: Name) -> dict[str, Any]:
    """This process as an entry of `roles.json`."""
    return {"role": str(name), "host": socket.gethostname(), "pid": os.getpid()}


def describe_failure(name: Name, error: BaseException) -> str:
    """Our own errors and the disk's say enough; any other needs its traceback."""
    if isinstance(error, JobError):
        return f"{name} failed: {error}"
    if isinstance(error, OSError) and name.kind in ("storage", "replay"):
        where = f" ({os.path.realpath(error.filename)})" if error.filename else ""
        return f"{name} could not write the run folder: {error.strerror or error}{where}."
    if isinstance(error, MemoryError) or re.search("can't allocate|out of memory", str(error)):
        cause = str(error).partition("\n")[0]
        return f"{name} ran out of memory ({cause}). Lower train.batch_size, or the model's size."
    return f"{name} failed:\n{''.join(traceback.format_exception(error)).rstrip()}"
