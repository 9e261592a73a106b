"""The user's parts, as the driver meets them: tried out before a run, and called back during it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

from frugalzero.errors import JobError, Refused
from frugalzero.parts.files import build_part, files_used, folder_of, load_factory, users_line
from frugalzero.settings.schema import Config
from frugalzero.settings.sections import for_learner
from frugalzero.spec import Spec

_TRANSITIONS, _WINDOWS = 32, 4


def try_out(config: Config, spec: Spec) -> tuple[str, ...]:
    """One update and one search, on random data. Returns the files that other machines need."""
    imported = set(sys.modules)
    factories = {name: str(part.factory) for name, part in config.parts.items()}
    with _refusing(config):
        for name, factory in factories.items():
            load_factory(f"{name}.factory", factory)
        if factories.keys() - {"callback"}:
            _update_and_search(config, spec)
    folders = map(folder_of, factories.values())
    return tuple(sorted({file for folder in folders for file in files_used(folder, imported)}))


def own_modules(config: Config, spec: Spec) -> list[str]:
    """Those that the user's network brings."""
    from frugalzero.model import supplied
    from frugalzero.model.network import seeded

    with _refusing(config), seeded(0):
        sizes = supplied.sizes_for(config.model, spec, config.env.n_stack)
        return list(supplied.own_modules(config.network, sizes))


@contextmanager
def _refusing(config: Config) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        named = " ".join(f"{name}.factory={part.factory}" for name, part in config.parts.items())
        raise Refused(_described(error, named)) from None


def _update_and_search(config: Config, spec: Spec) -> None:
    import numpy as np  # as torch, which the driver otherwise does without

    from frugalzero.learning.learner import Learner
    from frugalzero.replay import synthetic
    from frugalzero.search.planner import make_planner

    config = replace(synthetic.with_small_replay(config.plain, _TRANSITIONS), device="cpu")
    replay = synthetic.filled_replay(config, spec, _TRANSITIONS)
    learner = Learner(for_learner(config), spec, "cpu")
    learner.update(replay.sample(_WINDOWS))
    learner.restore(learner.state())
    rng = np.random.default_rng(0)
    stacks = synthetic.observations(spec, (_WINDOWS, config.env.n_stack), rng)
    make_planner(config, spec, "cpu").plan(stacks, None, rng, explore=True)


def _described(error: BaseException, named: str) -> str:
    if isinstance(error, JobError):
        return str(error)
    return f"{named}: {type(error).__name__}: {error}{users_line(error)}"


class Listener:
    """The user's callback, if any. One that raises is dropped, since it must not cost the run."""

    def __init__(self, config: Config) -> None:
        self._named = f"callback.factory={config.callback.factory}"
        self._callback = None
        if config.callback.factory:
            try:
                self._callback = build_part("callback", config.callback)
            except Exception as error:
                raise Refused(_described(error, self._named)) from None

    def hear(self, row: Mapping[str, Any], say: Callable[[str], None]) -> None:
        if self._callback is None:
            return
        try:
            self._callback(deepcopy(row))
        except Exception as error:
            self._callback = None
            say(f"Warning: {_described(error, self._named)}. It is not called again.")
