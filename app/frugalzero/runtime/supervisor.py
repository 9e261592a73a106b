"""The process that owns Ray and acts as the watchdog. The launcher starts it."""

import os
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError

from frugalzero.errors import JobError, RunFailed
from frugalzero.roles.messages import Name
from frugalzero.roles.setup import Setup
from frugalzero.roles.watchdog import Watchdog
from frugalzero.runtime.crew import Crew, start_ray
from frugalzero.runtime.deaths import LastWords, died
from frugalzero.runtime.driver import (
    REPLAY,
    STORAGE,
    WATCHDOG,
    RoleLost,
    describe_failure,
    whereabouts,
)
from frugalzero.runtime.heartbeat import Report
from frugalzero.runtime.processes import end_session
from frugalzero.runtime.worker import FIRST_NEEDED, Failure

_STATUS_SECONDS = 0.25
_SECONDS_FOR_THE_CAUSE = 1.0  # the victims of a death may report before Ray does
_SECONDS_TO_DISMISS = 5.0
_SECONDS_FOR_LAST_WORDS = 15  # a process starts to fetch them, which is slow on a busy node


class Supervisor:
    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe
        self.setup: Setup
        self.scratch: Path
        self.setup, self.scratch = pipe.recv()
        self.watchdog = Watchdog(self.setup.config.watchdog)
        self.crew: Crew | None = None
        self.stop_wanted = False
        self.failure: str | None = None  # of a worker; the run is saved before it ends
        self.noticed: set[str] = set()
        self.places: dict[Name, dict[str, Any]] = {}
        self.last_words = LastWords()
        self.deserted: set[Name] = set()  # ranks that lost a peer

    def tell(self, *call: Any) -> None:
        with suppress(ConnectionError):  # `listen` ends the run
            self.pipe.send(call)

    def listen(self) -> None:
        """Follow the driver. When it leaves, by its will or killed, everything ends."""
        with suppress(EOFError, ConnectionError):
            while self.pipe.recv() == "stop":
                self.stop_wanted = True
        if self.crew and self.setup.config.ray.address:
            dismissal = threading.Thread(target=self.crew.dismiss, daemon=True)
            dismissal.start()
            dismissal.join(_SECONDS_TO_DISMISS)
        end_session(os.getpid())
        shutil.rmtree(self.scratch, ignore_errors=True)
        os._exit(0)

    def run(self) -> None:
        self._locate(WATCHDOG, whereabouts(WATCHDOG))
        start_ray(self.setup, self.scratch)
        self.crew = crew = Crew(self.setup)
        for name in (STORAGE, REPLAY, *crew.start(FIRST_NEEDED)):
            self.watchdog.watch(name)
        logged = self.setup.config.data.logged_transitions
        asked, stopping, last = None, False, time.monotonic()
        while True:
            self.tell("alive")
            if (self.stop_wanted or self.failure) and not stopping:
                stopping = bool(crew.storage.stop.remote())
            asked = asked or crew.storage.status.remote(_STATUS_SECONDS)
            if ray.wait([asked], timeout=4 * _STATUS_SECONDS)[0]:
                try:
                    reports, status, over = ray.get(asked)
                except RayError as error:
                    self._end_with(self._note({STORAGE: died(STORAGE, error)})[STORAGE])
                asked = None
                self._hear(crew, reports)
                if status:
                    self.tell("hear", status)
                # Until there is something to learn from, these would only slow the others' start.
                if status and (status.progress.transitions or logged) and not over:
                    for name in crew.start(("reanalyze", "evaluator")):
                        self.watchdog.watch(name)
                if over:
                    break
            elapsed, last = time.monotonic() - last, time.monotonic()
            hung = self.watchdog.hung(elapsed)
            if asked:  # all heartbeats pass through the storage, so only it can be judged now
                hung = {name: how for name, how in hung.items() if name == STORAGE}
            failures = {n: Failure(f"{n} {how}.", True, lost=True) for n, how in hung.items()}
            self._act(crew, failures | crew.ended(), stopping)
            self._keep_last_words(0)
        crew.let_environments_close()
        if self.failure:
            raise RunFailed(self.failure)

    def _hear(self, crew: Crew, reports: list[Report]) -> None:
        for name, life, beat, place, output, notices in reports:
            for notice in (each for each in notices if each not in self.noticed):
                self.noticed.add(notice)
                self.tell("say", notice)
            if output:
                self.tell("log", str(name), output)
            if life != crew.lives[name]:
                continue
            self.watchdog.hear(name, beat)
            self._locate(name, place)

    def _locate(self, name: Name, place: dict[str, Any]) -> None:
        if self.places.get(name) != place:
            self.places[name] = place
            self.tell("log", str(name), f"Started on {place['host']} as process {place['pid']}.")
            self.tell("locate", list(self.places.values()))

    def _act(self, crew: Crew, failures: dict[Name, Failure], stopping: bool) -> None:
        if any(
            name.kind in ("trainer", "replay", "storage") or not f.curable
            for name, f in failures.items()
        ):
            for _ in range(2):  # the first call sends the question to the replay
                failures |= crew.ended()
                time.sleep(_SECONDS_FOR_THE_CAUSE / 2)
            failures |= crew.ended()
        self._note(failures)
        for name in sorted(failures, key=lambda name: _suspicion(name, failures[name])):
            failure = failures[name]
            self.watchdog.forget(name)
            if failure.of_a_peer:  # Ray may take half a minute to miss a node
                self.deserted.add(name)
                if len(self.deserted) < self.setup.config.ddp.ranks:
                    continue
            vital = name.kind in ("trainer", "replay", "storage") or failure.of_a_service
            if vital or (failure.lost and crew.lost_its_gpu(name)):
                self._end_with(failure)
            if stopping:
                continue
            if failure.curable and self.watchdog.may_restart(name):
                first, *rest = failure.message.splitlines()
                self.tell("say", f"{first} {rest[-1] + ' ' if rest else ''}Restarting it.")
                crew.restart(name)
                self.watchdog.watch(name)
            elif not self.failure:
                self.failure = failure.message
                if failure.curable:
                    restarts = self.setup.config.watchdog.max_restarts
                    self.failure += f"\nIt was restarted {restarts} times (watchdog.max_restarts)."

    def _note(self, failures: dict[Name, Failure]) -> dict[Name, Failure]:
        for name, failure in failures.items():
            self.tell("log", str(name), f"{failure.message}\n{failure.details}")
            if failure.lost:
                self.last_words.ask(name, self.places.get(name, {}))
        return failures

    def _keep_last_words(self, seconds: float) -> None:
        for name, text in self.last_words.heard(seconds).items():
            self.tell("log", str(name), text)

    def _end_with(self, failure: Failure) -> NoReturn:
        for _ in range(_SECONDS_FOR_LAST_WORDS):
            self.tell("alive")
            self._keep_last_words(1)
        if self.failure or not (failure.lost or failure.of_a_peer):
            raise RunFailed(self.failure or failure.message)
        raise RoleLost(failure.message)


def _suspicion(name: Name, failure: Failure) -> tuple[bool, bool]:
    """Sorts a cause before its victims: services first, and the dead before those that complain."""
    return name not in (STORAGE, REPLAY), failure.of_a_service or not failure.lost


def main() -> None:
    supervisor = Supervisor(Connection(int(sys.argv[1])))
    # The processes of Ray inherit the mask. A scheduler may signal them all; the driver decides.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGHUP})
    listener = threading.Thread(target=supervisor.listen)
    listener.start()
    ending: JobError | None = None
    try:
        supervisor.run()
    except JobError as error:
        ending = error
    except Exception as error:
        traceback.print_exc()
        ending = RunFailed(describe_failure(WATCHDOG, error))
    supervisor.tell("end", ending)
    listener.join()
