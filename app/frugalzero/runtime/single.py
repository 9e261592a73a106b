"""The roles take turns in this process.

Whose turn it is follows from the storage's state alone, so a run that is stopped between any two
turns and resumed goes on exactly as it would have.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from frugalzero.errors import Interrupted, RunFailed
from frugalzero.roles.messages import Evaluate, Grant, Name
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.setup import Setup
from frugalzero.roles.storage import Storage
from frugalzero.runtime.compiling import telling_of_compiling
from frugalzero.runtime.compute import computing
from frugalzero.runtime.driver import REPLAY, STORAGE, Driver, describe_failure, whereabouts
from frugalzero.runtime.rig import RigRole
from frugalzero.runtime.roles import Builder, Role, worker_names

TRAINER = Name("trainer")


class _Abandoned(Exception):
    """An evaluation is left for the resumed run, which plays it from its start."""


@contextmanager
def _blaming(name: Name) -> Iterator[None]:
    try:
        yield
    except (Interrupted, _Abandoned):
        raise
    except (Exception, SystemExit) as error:
        raise RunFailed(describe_failure(name, error)) from None


def run(setup: Setup, driver: Driver) -> None:
    with computing(setup.config.threads, setup.config.device), ExitStack() as cleanup:
        cleanup.enter_context(telling_of_compiling(driver.say))
        _Turns(setup, driver, cleanup).run()


class _Turns:
    def __init__(self, setup: Setup, driver: Driver, cleanup: ExitStack) -> None:
        self.driver, self.cleanup = driver, cleanup
        names = [TRAINER, REPLAY, STORAGE, *worker_names(setup)]
        driver.locate([whereabouts(name) for name in names])
        with _blaming(REPLAY):
            self.replay = ReplayServer(setup)
        with _blaming(STORAGE):
            self.storage = Storage(setup, self.replay)
        self.data = [name for name in names if name.kind == "data"]
        self.before_data = [
            Name("evaluator"),
            *(n for n in names if n.kind == "reanalyze"),
            TRAINER,
        ]
        self.builder = Builder("all", setup, setup.config.device, self.replay)
        self.roles: dict[Name, Role] = {}

    def run(self) -> None:
        storage, failure = self.storage, None
        while not storage.over:
            name, grant = self._next()
            try:
                self._turn(name, grant)
            except _Abandoned:
                storage.give_back(name)
            except RunFailed as error:
                if name == TRAINER:
                    raise failure or error from None
                failure = error  # the trainer is well, so its work is saved first
            finally:
                self.driver.hear(storage.status())
            if failure or (self.driver.stop_wanted and not self._rig_has_collected()):
                storage.stop()
        if failure:
            raise failure

    def _next(self) -> tuple[Name, Grant]:
        collected = self.storage.ledger.collected
        data = sorted(self.data, key=lambda n: collected[n.number])
        for name in data * self._rig_has_collected() + self.before_data + data:
            if grant := self.storage.request(name):
                return name, grant
        raise RunFailed("Pacing gave no role any work. Please report this, with config.yaml.")

    def _rig_has_collected(self) -> bool:
        """In real time it goes on by itself, and gets new weights only when that is fetched."""
        role = self.roles.get(Name("data"))
        wanted = self.storage.config.env.real_time and self.storage.collects
        with suppress(RunFailed):  # its next turn tells of that
            return wanted and isinstance(role, RigRole) and role.has_collected()
        return False

    def _turn(self, name: Name, grant: Grant) -> None:
        with _blaming(name):
            if isinstance(grant, Evaluate) and grant.final:  # which may need their licences
                for each in self.roles.keys() & self.data:
                    self.roles.pop(each).close()
            if name not in self.roles:
                waits = name.kind == "evaluator" or (name.kind == "data" and self.storage.setup.rig)
                tick = self._give_way if waits else lambda: None
                role = self.builder.build(name, tick)
                self.roles[name] = self.cleanup.enter_context(closing(role))
            began = time.perf_counter()
            result = self.roles[name].step(grant)
        with _blaming(STORAGE):
            self.storage.finish(name, result, time.perf_counter() - began)

    def _give_way(self) -> None:
        if self.driver.stop_wanted:
            raise _Abandoned
