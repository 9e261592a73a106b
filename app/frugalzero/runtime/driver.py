"""What a runtime needs from the process that started the run."""

import os
import socket
import traceback
from typing import Any, Protocol

from frugalzero.errors import JobError
from frugalzero.roles.messages import Name
from frugalzero.roles.monitor import News

REPLAY, STORAGE, WATCHDOG = Name("replay"), Name("storage"), Name("watchdog")


class Driver(Protocol):
    @property
    def stop_wanted(self) -> bool: ...

    def hear(self, news: News) -> None: ...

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
        return f"{name} could not write the run folder: {error}. The last checkpoint is whole."
    return f"{name} failed:\n{''.join(traceback.format_exception(error)).rstrip()}"
