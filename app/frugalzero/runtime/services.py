"""The replay and the storage as Ray actors, and the clients of the replay. No torch here."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import ray
from ray.exceptions import RayError

from frugalzero.errors import RunFailed
from frugalzero.replay.records import Batch, Reader, Roots, Shipment, Targets, split
from frugalzero.roles.messages import Arrays, Collect, Grant, Name, Reanalyze, Result
from frugalzero.roles.monitor import Status
from frugalzero.roles.replay_link import Holding
from frugalzero.roles.setup import Setup
from frugalzero.runtime.compute import importing
from frugalzero.runtime.driver import REPLAY, STORAGE, describe_failure
from frugalzero.runtime.heartbeat import Heartbeat, Report
from frugalzero.spec import Array

_RETRY_SECONDS = 0.1


def connect(name: Name, seconds: float) -> Any:
    """A service of this run, from any process or node. It may still be starting."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return ray.get_actor(str(name))
        except ValueError:
            if time.monotonic() > deadline:
                raise RunFailed(f"{name} did not appear within {seconds:g} s.") from None
            time.sleep(_RETRY_SECONDS)


@contextmanager
def _serving(heartbeat: Heartbeat) -> Iterator[None]:
    """A service's failure reaches the supervisor through its caller, so it carries its own name."""
    heartbeat.pulse.work()
    try:
        yield
    except (RayError, Blamed):
        raise
    except Exception as error:
        raise Blamed(describe_failure(heartbeat.name, error)) from None
    finally:
        heartbeat.pulse.rest()


class Blamed(Exception):
    """A failure whose message already names its role."""


class ReplayActor:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.heartbeat = setup, Heartbeat(REPLAY, 0)
        self.heartbeat.start(connect(STORAGE, setup.config.watchdog.startup_timeout))

    @cached_property
    def replay(self) -> Any:
        """Built in the first call, so that a failure to load reaches the caller whole."""
        with importing():
            from frugalzero.roles.replay_server import ReplayServer

        return ReplayServer(self.setup, self.heartbeat.pulse.tick)

    def call(self, method: str, *arguments: Any) -> Any:
        with _serving(self.heartbeat):
            return getattr(self.replay, method)(*arguments)

    def ping(self) -> None:
        with _serving(self.heartbeat):
            _ = self.replay


class ReplayClient:
    """Batches arrive as views of Ray's shared memory, one fetch ahead of their use.

    Only this client refers to them, so they are freed when it drops them or its process ends.
    """

    def __init__(self, actor: Any, chunk: int) -> None:
        self._call: Callable[..., Any] = actor.call.remote
        self._chunk = chunk
        self._ready: list[Batch] = []
        self._ahead: Any = None
        self._written: Any = None

    def holding(self) -> Holding:
        return Holding(*ray.get(self._call("holding")))

    def add(self, shipment: Shipment, update: int) -> int:
        return int(ray.get(self._call("add", shipment, update)))

    def batches(
        self, count: int, size: int, update: int, reader: Reader | None = None
    ) -> list[Batch]:
        if len(self._ready) < count:
            fetch = self._ahead or self._call("sample", self._chunk * size, update, reader)
            ahead = update + len(self._ready) + self._chunk
            self._ahead = self._call("sample", self._chunk * size, ahead, reader)
            self._ready += split(ray.get(fetch), self._chunk)
        taken, self._ready = self._ready[:count], self._ready[count:]
        return taken

    def update_priorities(self, ids: Array, errors: Array) -> None:
        before, self._written = self._written, self._call("update_priorities", ids, errors)
        if before:
            ray.get(before)  # long done, but it may have failed

    def claim_oldest(self, count: int, reader: Reader | None) -> Roots:
        roots: Roots = ray.get(self._call("claim_oldest", count, reader))
        return roots

    def write_targets(self, ids: Array, targets: Targets, update: int) -> None:
        ray.get(self._call("write_targets", ids, targets, update))

    def save(self, checkpoint: Path) -> dict[str, str]:
        return dict(ray.get(self._call("save", checkpoint)))


class StorageActor:
    """Each waiting role holds one of this actor's threads, asleep until it has work."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.heartbeat = setup, Heartbeat(STORAGE, 0)
        self.lock = threading.Lock()
        self.started = threading.Event()
        self.ended = threading.Event()
        self.lives: dict[Name, int] = {}
        self.reports: list[Report] = []
        self.waiting: dict[Name, SimpleQueue[Grant | None]] = {}
        self.shared: dict[type, tuple[Arrays, Any]] = {}  # the latest weights of a kind of grant
        self.meeting: Future[tuple[str, int]] = Future()

    def start(self, replay: Any) -> None:
        from frugalzero.roles.storage import Storage

        with self.lock, _serving(self.heartbeat):
            self.storage = Storage(self.setup, _Waiting(replay, self.heartbeat))
        self.started.set()

    def exchange(
        self, name: Name, life: int, result: Result | None, seconds: float
    ) -> Grant | None:
        """Take a result, and wait for the next grant. None tells the role to end."""
        self.started.wait()
        inbox: SimpleQueue[Grant | None] = SimpleQueue()
        with self.lock:
            if life != self.lives.get(name, 0):
                return None
            if result is not None:
                with _serving(self.heartbeat):
                    self.storage.finish(name, result, seconds)
            self.waiting[name] = inbox
            changes_nothing = name.kind == "trainer" and name.number > 0
            self._hand_out([name] if changes_nothing else self.waiting)
        return inbox.get()

    def replace(self, name: Name, life: int) -> None:
        """From now on, whatever an earlier life of this worker sends is dropped."""
        self.started.wait()
        with self.lock:
            self.lives[name] = life
            self.storage.give_back(name)
            if name in self.waiting:
                self.waiting.pop(name).put(None)
            self._hand_out(self.waiting)

    def stop(self) -> None:
        self.started.wait()
        with self.lock:
            self.storage.stop()
            self._hand_out(self.waiting)

    def meet(self, address: tuple[str, int] | None) -> tuple[str, int]:
        """Rank 0 says where the ranks meet, and the others wait to hear it."""
        if address:
            self.meeting.set_result(address)
        return self.meeting.result()

    def hear(self, report: Report) -> None:
        self.reports.append(report)

    def status(self, seconds: float) -> tuple[list[Report], Status | None, bool]:
        """After so long, or at the end. Heartbeats get through even during a checkpoint."""
        over, status = self.ended.wait(seconds), None
        if self.started.is_set() and self.lock.acquire(timeout=-1 if over else seconds):
            try:
                status = self.storage.status()
                self._hand_out(self.waiting)  # a checkpoint may be due by the clock
            finally:
                self.lock.release()
        reports = [self.reports.pop(0) for _ in range(len(self.reports))]
        return [*reports, self.heartbeat.report()], status, over

    def _hand_out(self, names: Iterable[Name]) -> None:
        """Only a role that gets work is woken: waking all costs the square of their number."""
        for name in sorted(
            names, key=lambda name: name != Name("trainer")
        ):  # it asks for all ranks
            if (grant := self.storage.request(name)) or self.storage.over:
                self.waiting.pop(name).put(self._with_shared_weights(grant))
        if self.storage.over:
            self.ended.set()

    def _with_shared_weights(self, grant: Grant | None) -> Grant | None:
        """Each version is copied to the object store once, however many workers take it."""
        if not isinstance(grant, Collect | Reanalyze) or grant.weights is None:
            return grant
        if self.shared.get(type(grant), [None])[0] is not grant.weights:
            self.shared[type(grant)] = grant.weights, ray.put(grant.weights)
        return replace(grant, weights=self.shared[type(grant)][1])


def received(call: Any) -> Grant | None:
    """The grant that a call of `StorageActor.exchange` gives, with its weights fetched."""
    grant: Any = ray.get(call)
    if isinstance(getattr(grant, "weights", None), ray.ObjectRef):
        grant = replace(grant, weights=ray.get(grant.weights))
    return grant  # type: ignore[no-any-return]


class _Waiting(ReplayClient):
    """While the storage waits for the replay to save or load, it is the replay that is watched."""

    def __init__(self, actor: Any, heartbeat: Heartbeat) -> None:
        super().__init__(actor, 1)
        ask = self._call

        def call(*arguments: Any) -> Any:
            answer = ask(*arguments)
            while not ray.wait([answer], timeout=1)[0]:
                heartbeat.pulse.tick()
            return answer

        self._call = call
