"""The loop of a trainer rank or a worker under Ray: take a grant, do it, hand in the result."""

import os
import re
import signal
import time
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from frugalzero.errors import BadData
from frugalzero.roles.messages import Name
from frugalzero.roles.setup import Setup
from frugalzero.runtime import ddp
from frugalzero.runtime.compute import computing, importing
from frugalzero.runtime.driver import REPLAY, STORAGE, describe_failure
from frugalzero.runtime.heartbeat import Heartbeat
from frugalzero.runtime.placement import Place
from frugalzero.runtime.roles import Builder
from frugalzero.runtime.services import Blamed, ReplayClient, connect, received

FIRST_NEEDED = ("trainer", "data")
_LOST_PEER = re.compile("(closed|reset) by (remote )?peer|Broken pipe|ncclRemoteError")


class Failure(NamedTuple):
    message: str
    curable: bool  # by restarting the role
    of_a_service: bool = False  # the role only came upon it, in a call to the replay or the storage
    lost: bool = False  # it died or hung, and raised nothing
    of_a_peer: bool = False  # a rank lost another, whose own failure is still to be heard of
    details: str = ""  # for the log


class Assignment(NamedTuple):
    name: Name
    life: int
    setup: Setup
    place: Place


def work(assignment: Assignment) -> Failure | None:
    try:
        _work(*assignment)
    except RayTaskError as error:
        return Failure(str(error.cause if isinstance(error.cause, Blamed) else error), False, True)
    except RayError as error:
        message = f"{assignment.name} lost the replay or the storage: {error}"
        return Failure(message, False, of_a_service=True, lost=True)
    except (Exception, SystemExit) as error:
        curable = not isinstance(error, BadData)
        of_a_peer = assignment.name.kind == "trainer" and bool(_LOST_PEER.search(str(error)))
        return Failure(describe_failure(assignment.name, error), curable, of_a_peer=of_a_peer)
    return None


class WorkerActor:
    def work(self, assignment: Assignment, _after: None) -> Failure | None:
        """Ray first waits for `_after`, when that is the result of another call."""
        return work(assignment)

    def ping(self) -> None:
        """Ends when the work does, or fails with the reason for the actor's death."""


def work_spawned(assignment: Assignment, address: str, namespace: str, pipe: Any) -> None:
    """A rank that is a child of the supervisor joins its Ray as a further driver."""
    ray.init(address, namespace=namespace, log_to_driver=False)
    pipe.send(work(assignment))
    os._exit(0)  # its peers may be gone, and then leaving the process group would hang


def _work(name: Name, life: int, setup: Setup, place: Place) -> None:
    heartbeat, config = Heartbeat(name, life), setup.config
    # These are the driver's business. Unlike the blocked signals that we were born with, a handler
    # does not pass to an environment's own subprocesses, which must stay able to be terminated.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    storage = connect(STORAGE, config.watchdog.startup_timeout)
    replay = ReplayClient(connect(REPLAY, config.watchdog.startup_timeout), setup.chunk)
    heartbeat.start(storage)
    pulse = heartbeat.pulse

    def exchange(*result: Any) -> Any:
        # A rank's first grant only builds it; its first updates may still have to compile.
        pulse.rest(warmed=result[0] is not None and (name.kind != "trainer" or steps > 1))
        grant = received(storage.exchange.remote(name, life, *result))
        pulse.work()
        return grant

    # Roles that are not needed yet leave the cores to those that are, and import torch later.
    steps = 0
    grant = None if name.kind in FIRST_NEEDED else exchange(None, 0.0)
    with ExitStack() as cleanup:
        with importing():
            from frugalzero.runtime.compiling import telling_of_compiling

            cleanup.enter_context(computing(place.threads, place.device))
            cleanup.enter_context(telling_of_compiling(heartbeat.tell))
            builder = Builder(str(name), setup, place.device, replay)
        if name.kind == "trainer" and config.ddp.ranks > 1:
            ddp.join(config, name.number, place.device, lambda at: ray.get(storage.meet.remote(at)))
        with closing(builder.build(name, pulse.tick)) as role:
            grant = grant or exchange(None, 0.0)
            while grant is not None:
                began = time.perf_counter()
                result = role.step(grant)
                steps += 1
                grant = exchange(result, time.perf_counter() - began)
