"""Where collection departs from the search's choice, early in a run."""

import numpy as np

from frugalzero.envs.steps import Envs
from frugalzero.learning.curiosity import random_share
from frugalzero.model import sampling
from frugalzero.settings.schema import Config
from frugalzero.spec import Array, Spec


class Explorer:
    def __init__(self, config: Config, spec: Spec, envs: Envs) -> None:
        self._config, self._spec, self._envs = config, spec, envs
        self._last: Array = np.zeros((envs.count, spec.action_size), np.float32)
        if spec.discrete:
            self._last = np.zeros(envs.count, np.int64)
        self._has_acted = np.zeros(envs.count, bool)

    def forget(self, rows: Array) -> None:
        self._has_acted[rows] = False

    def remember(self, rows: Array, actions: Array) -> None:
        self._last[rows], self._has_acted[rows] = actions, True

    def actions(
        self,
        rows: Array,
        planned: Array,
        legal: Array | None,
        version: int,
        rewarded: bool,  # the weights have learnt from a reward
        rng: np.random.Generator,
    ) -> Array:
        """Others than the planned keep an agent from settling on its first loop or gait."""
        config, actions = self._config, planned.copy()
        controller = config.eval.baseline if config.train.warm_up == "baseline" else None
        if controller and not version:
            return self._envs.advice(rows, controller)
        if chance := random_share(config.rl.curiosity, version, config.total_updates):
            if controller:
                others = self._envs.advice(rows, controller)
            else:
                others = sampling.random(self._spec, len(rows), legal, rng)
            swapped = rng.random(len(rows)) < chance
            actions[swapped] = others[swapped]
        if config.data.persistence and not rewarded:
            self._persist(actions, rows, legal, rng)
        return actions

    def _persist(
        self, actions: Array, rows: Array, legal: Array | None, rng: np.random.Generator
    ) -> None:
        """Until then, a search has nothing to go by."""
        last, numbers = self._last[rows], slice(self._spec.dimensions)
        held = (rng.random(len(rows)) < self._config.data.persistence) & self._has_acted[rows]
        if legal is not None:
            held &= sampling.allowed(last, legal, self._spec)
        if self._spec.dimensions:
            last[:, numbers] = np.copysign(sampling.LIMIT, last[:, numbers])
        actions[held] = last[held]
