"""Where collection departs from the search's choice, early in a run."""

from collections.abc import Sequence

import numpy as np

from frugalzero.envs.steps import Envs
from frugalzero.learning.curiosity import curious_share, random_share
from frugalzero.model import sampling
from frugalzero.roles.stalls import Stalls
from frugalzero.search.planner import Plan, Planner
from frugalzero.seeds import seed_for
from frugalzero.settings.schema import Config
from frugalzero.spec import Array

SPELL = 200  # steps of an episode that are curious, or not, together


class Explorer:
    def __init__(self, config: Config, planner: Planner, envs: Envs) -> None:
        spec = planner.network.spec
        self._config, self._spec, self._planner, self._envs = config, spec, planner, envs
        self._last: Array = np.zeros((envs.count, spec.action_size), np.float32)
        if spec.discrete:
            self._last = np.zeros(envs.count, np.int64)
        self._has_acted, self._reward = np.zeros(envs.count, bool), np.zeros(envs.count)
        self.stalls = Stalls(planner.network, envs.count)

    def forget(self, rows: Array) -> None:
        self._has_acted[rows] = False

    def remember(self, rows: Array, actions: Array, reward: Array) -> None:
        self._last[rows], self._reward[rows], self._has_acted[rows] = actions, reward, True

    def actions(
        self,
        rows: Array,
        spells: Sequence[tuple[int, ...]],  # a name for each row's
        plan: Plan,
        legal: Array | None,
        version: int,
        rewarded: bool,  # the weights have learnt from a reward
        rng: np.random.Generator,
    ) -> Array:
        """Others than the planned keep an agent from settling on its first loop or gait."""
        config, actions = self._config, plan.action.copy()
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
        curious = np.zeros(len(rows), bool)
        share = curious_share(config.rl.curiosity, version, config.total_updates)
        if share and config.model.bonus_head and not controller:
            network = self._planner.network
            lots = [seed_for(config.env.base_seed, "spell", *each) / 2**31 for each in spells]
            curious = np.less(lots, share * float(network.curiosity))
            if network.follows_level:
                starts, value = ~self._has_acted[rows], plan.targets.value
                curious |= self.stalls.found(rows, starts, self._reward[rows], value)
            if len(drawn := np.flatnonzero(curious)):
                actions[drawn] = self._planner.most_novel(drawn, legal, rng)
        if config.data.persistence and (aimless := curious | (not rewarded)).any():
            self._persist(actions, rows, aimless, legal, rng)
        return actions

    def _persist(
        self,
        actions: Array,
        rows: Array,
        among: Array,
        legal: Array | None,
        rng: np.random.Generator,
    ) -> None:
        """A body smooths away actions that change in every step, and so stays where it is."""
        last, numbers = self._last[rows], slice(self._spec.dimensions)
        held = (rng.random(len(rows)) < self._config.data.persistence) & self._has_acted[rows]
        held &= among
        if legal is not None:
            held &= sampling.allowed(last, legal, self._spec)
        if self._spec.dimensions:
            last[:, numbers] = np.copysign(sampling.LIMIT, last[:, numbers])
        actions[held] = last[held]
