"""The processes that a run starts: what they inherit, and how they end, with no others."""

import os
import sys
import time
from contextlib import suppress

import psutil

_SECONDS_TO_DIE = 10.0


def python_path() -> dict[str, str]:
    """For the environment of a child that is to import what this process can."""
    return {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def end_session(leader: int) -> None:
    """Kill all in the session of `leader`, and their descendants, except the calling process.

    A session outlives its leader and keeps orphans, and its id is not reused while it has members.
    """
    deadline = time.monotonic() + _SECONDS_TO_DIE
    while (members := _members(leader)) and time.monotonic() < deadline:
        for process in members:
            with suppress(psutil.Error):
                process.kill()


def _members(leader: int) -> set[psutil.Process]:
    found = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader:
                process = psutil.Process(pid)
                found |= {process, *process.children(recursive=True)}
    return {process for process in found if process.pid != os.getpid() and _alive(process)}


def _alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
