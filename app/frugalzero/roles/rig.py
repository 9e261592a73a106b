"""`env.instances`: the only copies of the environment, and all that acts on them.

One thread does all that touches them. Others hand it work, and get a queue for the answer.
"""

import gc
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from frugalzero.envs.group import open_envs
from frugalzero.envs.probe import Probe, probe_and_keep
from frugalzero.errors import BadData, JobError
from frugalzero.roles.messages import Collect, Evaluate
from frugalzero.roles.setup import Setup
from frugalzero.settings.schema import EnvSettings

if TYPE_CHECKING:
    from frugalzero.envs.player import Player
    from frugalzero.envs.steps import Envs

Answers = SimpleQueue[Any]  # a result, or an exception
_NO_ANSWER = object()


class _Closing(BaseException):
    """Ends whatever is being played."""


class Rig:
    def __init__(self, describe: Callable[[BaseException], str]) -> None:
        self.ticks, self._describe = 0, describe
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Answers]] = SimpleQueue()
        self._closing = False
        self._open: Player | Envs | None = None
        self._setup: Setup | None = None
        self._collected: Answers = SimpleQueue()  # in real time: what has not been fetched
        self._evaluated_update, self._version = -1, 0
        self._spare_lock, self._spare_version, self._spare_is_newer = threading.Lock(), 0, False

    def serve(self) -> None:
        """Returns when the environments are closed."""
        with suppress(_Closing):
            while True:
                job, answers = self._jobs.get()
                try:
                    self._tick()
                    if (answer := job()) is not _NO_ANSWER:
                        answers.put(answer)
                except (Exception, SystemExit) as error:
                    answers.put(self._failed(error))
        self._close()

    def close(self) -> None:
        """After the step that is under way."""
        self._closing = True
        self._do(self._tick)

    def ask(self, method: str, *arguments: Any) -> Answers:
        if method == "fetchable":
            (answers := Answers()).put(self._collected.qsize())
            return answers
        if method == "step" and isinstance(arguments[0], Collect) and self._in_real_time:
            return self._steer(arguments[0])
        return self._do(partial(getattr(self, f"_{method}"), *arguments))

    @property
    def _in_real_time(self) -> bool:
        return self._setup is not None and self._setup.config.env.real_time

    def _do(self, job: Callable[[], Any], answers: Answers | None = None) -> Answers:
        self._jobs.put((job, answers := answers or Answers()))
        return answers

    def _tick(self) -> None:
        self.ticks += 1
        if self._closing:
            raise _Closing

    def _close(self) -> None:
        closed, self._open = self._open, None
        if closed:
            closed.close()

    def _failed(self, error: BaseException) -> Exception:
        """Unless a restart may cure it, the environments are closed before anyone hears of it."""
        restarts = self._setup and not (self._setup.config.ray.single_process or self._in_real_time)
        if restarts and not isinstance(error, JobError):
            return RuntimeError(self._describe(error))
        with suppress(Exception):  # the first error is the one to tell
            self._close()
        return error if isinstance(error, JobError) else BadData(self._describe(error))

    def _probe(self, settings: EnvSettings, controller: str | None, render: bool) -> Probe:
        found, self._player = probe_and_keep(settings, controller, render)
        self._open, self._render = self._player, render
        return found

    def _spaces(self) -> tuple[Any, Any]:
        return self._player.spaces()

    def _begin(self, setup: Setup) -> None:
        """Each role asks for it, and again after a restart."""
        if self._setup:
            return
        # Imported only now: the driver imports this module, and does without torch.
        from frugalzero.roles.data_worker import DataWorker
        from frugalzero.roles.evaluator import Evaluator
        from frugalzero.search.planner import training_planner, warmed

        config, spec = setup.config, setup.spec
        device = "cpu" if config.ray.address else config.device
        self._open = envs = open_envs(
            config.env,
            config.data.num_envs,
            training=False,
            render=int(self._render),
            begun=self._player,
        )
        self._worker = DataWorker(setup, 0, device, self._tick, envs)
        self._evaluator = Evaluator(config.plain, spec, device, self._tick, envs)
        warmed(self._worker.planner)  # it compiles before any episode
        if config.env.real_time:
            self._spare = training_planner(config, spec, device)
            warmed(self._spare)
        gc.freeze()  # or a collection would walk all of torch while an action is due
        self._setup = setup

    def _step(self, grant: Collect | Evaluate) -> Any:
        if self._open is None:
            raise BadData("The environment was closed after its failure.")
        if isinstance(grant, Evaluate):
            return self._evaluator.step(grant)
        self._note_evaluation(grant)
        return self._worker.step(grant)

    def _note_evaluation(self, grant: Collect) -> None:
        if grant.games is not None:  # any result went with the worker that was lost
            self._worker.turn, self._evaluated_update = None, -1
        if grant.evaluation and grant.evaluation.update != self._evaluated_update:
            self._evaluated_update = grant.evaluation.update
            self._worker.turn = partial(self._evaluator.step, grant.evaluation)

    def _steer(self, grant: Collect) -> Answers:
        """In real time, a grant only brings news and fetches what has been collected anyway."""
        if grant.weights is not None:
            with self._spare_lock:
                self._spare.network.load_weights(grant.weights)
                self._spare_version, self._spare_is_newer = grant.version, True
        self._note_evaluation(grant)
        if grant.games is not None:
            self._collected = Answers()
            self._do(partial(self._act, grant, self._collected), self._collected)
        return self._collected

    def _act(self, first: Collect, collected: Answers) -> object:
        """To the end of the budget, unless other work comes."""
        grant, left, worker = replace(first, weights=None), first.left, self._worker
        while left and self._jobs.empty():
            if self._spare_is_newer and self._spare_lock.acquire(blocking=False):
                worker.planner, self._spare = self._spare, worker.planner
                self._version, self._spare_is_newer = self._spare_version, False
                self._spare_lock.release()
            count = min(first.transitions, left)
            collected.put(worker.step(replace(grant, transitions=count, version=self._version)))
            grant = replace(grant, games=None, collected=grant.collected + count)
            left -= count
        return _NO_ANSWER
