"""The driver's side of the Ray runtime.

Ray is imported, started and driven in a supervisor process with a session of its own. So the
caller's environment, signals and own Ray are untouched, Ctrl-C reaches the driver alone, and
whichever of the two processes dies, the other ends everything.
"""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from frugalzero.roles.setup import Setup
from frugalzero.runtime.driver import Driver, RoleLost
from frugalzero.runtime.processes import end_session, python_path
from frugalzero.runtime.scratch import private_ray_environment, scratch_folder

# Not `-m`: Ray would put the folder of the main module on the path of every worker.
_SUPERVISE = """
from frugalzero.runtime.compute import importing
with importing():
    from frugalzero.runtime.supervisor import main
main()
"""
_GLANCE_SECONDS = 0.2
_SECONDS_TO_LEAVE = 15.0  # for the supervisor to take its actors off a cluster


def run(setup: Setup, driver: Driver) -> None:
    log_path = setup.folder / "logs" / "ray.log"
    with scratch_folder() as scratch, log_path.open("ab") as log:
        ours, theirs = socket.socketpair()
        with theirs:
            supervisor = subprocess.Popen(
                [sys.executable, "-P", "-c", _SUPERVISE, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                env=_environment(setup, scratch),
                start_new_session=True,
            )
        if setup.config.env.real_time:
            _give_way(supervisor.pid)
        pipe = Connection(ours.detach())
        try:
            pipe.send((setup, scratch))
            _relay(setup, pipe, driver)
        except (EOFError, ConnectionError):
            raise RoleLost(f"watchdog died. Its last words, if any, are in {log_path}.") from None
        finally:
            pipe.close()
            if setup.config.ray.address:
                with suppress(subprocess.TimeoutExpired):
                    supervisor.wait(_SECONDS_TO_LEAVE)
            end_session(supervisor.pid)
            supervisor.wait()


def _give_way(pid: int) -> None:
    """All that it starts then yields a core at once to the rig's process."""
    with suppress(OSError, AttributeError):  # Linux alone has these
        os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
        Path(f"/proc/{pid}/autogroup").write_text("19")  # sessions are first weighed as wholes


def _environment(setup: Setup, scratch: Path) -> dict[str, str]:
    environment = (
        os.environ
        | python_path()
        | {
            "RAY_USAGE_STATS_ENABLED": "0",
            "OPENBLAS_NUM_THREADS": "1",  # each role sets torch's threads, and needs no other pool
        }
    )
    if setup.config.ray.address:
        return environment  # the cluster keeps its owner's token and addresses
    for name in ("RAY_ADDRESS", "RAY_AUTH_TOKEN"):
        environment.pop(name, None)
    return environment | private_ray_environment(scratch)


def _relay(setup: Setup, pipe: Connection, driver: Driver) -> None:
    """Carry out the supervisor's calls on the driver, until it says how the run ended."""
    settings = setup.config.watchdog
    allowance, silence, started, told = settings.startup_timeout, 0.0, False, False
    while True:
        if driver.stop_wanted and not told:
            if not started:
                return  # there is nothing to save yet
            pipe.send("stop")
            told = True
        began = time.monotonic()
        if not pipe.poll(_GLANCE_SECONDS):
            silence += min(time.monotonic() - began, 1.0)  # the machine may have slept
            if silence > allowance:
                raise RoleLost(f"watchdog has sent no heartbeat for {allowance:.0f} s.")
            continue
        silence = 0.0
        call, *arguments = pipe.recv()
        if call == "end":
            if arguments[0]:
                raise arguments[0]
            return
        if call == "alive":
            allowance, started = settings.timeout + 5, True  # the watchdog's own verdicts first
        else:
            getattr(driver, call)(*arguments)
