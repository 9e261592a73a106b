"""Tries something out in a process of its own: a driver that crashes or hangs takes only that."""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from frugalzero.errors import JobError, RunFailed
from frugalzero.runtime.compute import computing
from frugalzero.runtime.processes import end_session, python_path
from frugalzero.settings.schema import Config

_GLANCE_SECONDS = 0.2


def attempt(
    function: str, config: Config, *arguments: Any, abandoned: Callable[[], bool] = lambda: False
) -> Any:
    """The result of `module:function` for these arguments, or `RunFailed` with a one-line cause."""
    on_cluster = config.ray.address and not config.ray.single_process and config.device != "cpu"
    host = "frugalzero.runtime.cluster:on_a_gpu" if on_cluster else f"{__name__}:computed"
    seconds = config.watchdog.startup_timeout
    return in_a_process(host, (function, config, arguments), seconds, abandoned)


def computed(function: str, config: Config, arguments: tuple[Any, ...]) -> Any:
    """A failure is returned, since Ray would wrap one that is raised."""
    try:
        with computing(config.threads, config.device):
            return resolve_name(function)(config, *arguments)
    except Exception as error:
        return _in_a_line(error)


def in_a_process(
    function: str,
    arguments: tuple[Any, ...],
    seconds: float,
    abandoned: Callable[[], bool] = lambda: False,
) -> Any:
    deadline = time.monotonic() + seconds
    request: bytes | None = pickle.dumps((function, arguments))
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | python_path() | {"RAY_USAGE_STATS_ENABLED": "0"},
        start_new_session=True,
    ) as child:
        try:
            reply = None
            while reply is None:
                if abandoned() or time.monotonic() > deadline:
                    raise RunFailed(f"it did not end in {seconds:g} s (watchdog.startup_timeout)")
                with suppress(subprocess.TimeoutExpired):
                    reply, _ = child.communicate(request, _GLANCE_SECONDS)
                request = None
        finally:
            end_session(child.pid)
    if not reply:
        status = child.returncode
        raise RunFailed(f"its process ended: {signal.strsignal(-status) if status < 0 else status}")
    result = pickle.loads(reply)
    if isinstance(result, RunFailed):
        raise result
    return result


def _in_a_line(error: Exception) -> RunFailed:
    kind = "" if isinstance(error, JobError) else f"{type(error).__name__}: "
    return RunFailed(kind + str(error).strip().partition("\n")[0].rstrip("."))


def _serve() -> None:
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries and environments print too
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = resolve_name(function)(*arguments)
    except Exception as error:
        result = _in_a_line(error)
    with reply:
        pickle.dump(result, reply)
    os._exit(0)  # a broken device may hang an orderly exit


if __name__ == "__main__":
    _serve()
