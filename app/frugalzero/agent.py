"""A trained agent, for use in your own code."""

import copy
import os
from typing import Any

import numpy as np
from gymnasium import Env

from frugalzero.envs.codec import Codec
from frugalzero.envs.making import make_env
from frugalzero.envs.player import finite_reward
from frugalzero.envs.rows import lengths, row_of
from frugalzero.envs.steps import stacked_masks
from frugalzero.errors import BadData, Refused
from frugalzero.roles.stacks import Stacks, evaluation_noise
from frugalzero.search.planner import make_planner, warmed
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import Config, assemble, flatten
from frugalzero.spec import Array
from frugalzero.store import agent_file, trust


class Agent:
    """Speaks the environment's own spaces. Call `reset` at the start of each episode."""

    def __init__(
        self, path: str | os.PathLike[str], device: str = "cpu", *, trust_code: bool = False
    ) -> None:
        stored = agent_file.read(path)
        self.config = assemble(Config, with_defaults(stored.settings))
        needed = [each.factory for name, each in self.config.parts.items() if name in trust.ACTING]
        if needed and not trust_code:
            raise Refused(
                f"{stored.path} acts through {' and '.join(map(str, needed))}. Loading it runs "
                "that code: if you trust it, pass trust_code=True."
            )
        self._path, self._trusted = stored.path, trust_code
        self._codec = Codec.from_json(stored.spaces)
        self._planner = make_planner(self.config, self._codec.spec, device)
        self._planner.network.load_weights(stored.weights)
        self.reset()
        warmed(self._planner)

    def reset(self) -> None:
        self._past: tuple[Stacks, Array] | None = None  # and the actions that were taken from it
        self._rng = evaluation_noise()

    def act(
        self,
        observation: Any,
        action_mask: Any = None,
        *,
        search: bool = True,
        reward: float | None = None,
    ) -> Any:
        """The action for the episode's next observation. Without `search`, the policy's own.

        A memory also takes the `reward` of the last action, or else the one that it foresaw.
        """
        stacks = self._seeing([observation], [action_mask], np.zeros(1, bool), reward)
        return self._codec.action(self._act(stacks, search)[0])

    def act_batch(
        self,
        observations: Any,
        action_masks: Any = None,
        episode_starts: Any = None,
        *,
        search: bool = True,
        rewards: Any = None,
    ) -> Any:
        """The actions for a vector environment, in one search. Arrays have a row for each member.

        `episode_starts` flags the observations that open an episode, so that what came before is
        forgotten. That matters with a memory, or where `env.n_stack` is above 1.
        """
        count = self._rows(observations)
        if count is None:
            raise BadData("The observations have no axis for the environments. For one, use act.")
        starts = np.zeros(count, bool) if episode_starts is None else np.ravel(episode_starts)
        named = {"action_masks": action_masks, "episode_starts": starts, "rewards": rewards}
        for name, given in named.items():
            if wrong := set(() if given is None else lengths(given)) - {count}:
                raise BadData(f"There are {count} observations, but {wrong.pop()} {name}.")
        raws = [row_of(observations, row) for row in range(count)]
        masks = [None if action_masks is None else row_of(action_masks, n) for n in range(count)]
        actions = self._act(self._seeing(raws, masks, starts.astype(bool), rewards), search)
        return self._codec.actions.decode(actions, (count,))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """As Stable-Baselines3's, for one observation or a batch. It never explores."""
        if self._rows(observation) is not None:
            return self.act_batch(observation, action_masks, episode_start), None
        if np.any(episode_start):
            self.reset()
        return self.act(observation, action_masks), None

    def value(self, observation: Any, action_mask: Any = None) -> float:
        """The search value, in reward units, were this the next observation. Changes nothing."""
        stacks = self._seeing([observation], [action_mask], np.zeros(1, bool), None)
        plan = self._planner.plan(*stacks.of(np.arange(1)), evaluation_noise(), explore=False)
        return float(plan.targets.value[0])

    def make_env(self, render: bool = False) -> Env[Any, Any]:
        """The environment as evaluation plays it, with its preprocessing."""
        trust.recognise_own_run(self._path.parent)
        trust.require(flatten(self.config), ["env"], self._path, self._trusted)
        env: Env[Any, Any] = make_env(self.config.env, training=False, render=render)
        return env

    def _act(self, stacks: Stacks, search: bool) -> Array:
        seen = stacks.of(np.arange(len(stacks)))
        if search:
            actions = self._planner.plan(*seen, self._rng, explore=False).action
        else:
            actions = self._planner.react(*seen)
        self._past = stacks, actions
        return actions

    def _rows(self, observations: Any) -> int | None:
        """None for a single observation."""
        leaf = self._codec.leaves[0]
        first = leaf.find(observations)
        if first.ndim <= len(leaf.shape):
            return None
        if len(first) == 0 or set(lengths(observations)) != {len(first)}:
            raise BadData("Each part of the observations needs one row for each environment.")
        return len(first)

    def _seeing(self, raws: list[Any], given: list[Any], starts: Array, rewards: Any) -> Stacks:
        """What it would remember after these observations, with these masks."""
        codec, spec, rows = self._codec, self._codec.spec, np.arange(len(raws))
        each = [codec.observation(raw) for raw in raws]
        seen = {name: np.array([one[name] for one in each]) for name in each[0]}
        mask = stacked_masks(list(map(codec.mask, raws, ({"action_mask": x} for x in given))))
        if mask is not None and not mask.any(1).all():
            raise ValueError("The action mask allows no action.")
        if self._past is None or (self.config.env.n_stack == 1 and spec.sensed is None):
            stacks, starts = Stacks(spec, self.config.env.n_stack, len(rows)), np.ones_like(starts)
        else:
            stacks, actions = copy.deepcopy(self._past)
            if len(stacks) != len(rows):
                raise ValueError(
                    f"The agent remembers {len(stacks)} episode(s), not {len(rows)}. Call reset."
                )
            stacks.push(rows, actions, self._rewards(stacks, actions, rewards), seen, mask)
        if starts.any():
            opening = {name: part[starts] for name, part in seen.items()}
            stacks.begin(rows[starts], opening, None if mask is None else mask[starts])
        return stacks

    def _rewards(self, stacks: Stacks, actions: Array, given: Any) -> Array:
        if self._codec.spec.sensed is None:
            return np.zeros(len(stacks))
        if given is None:
            return self._planner.foreseen_reward(stacks.of(np.arange(len(stacks)))[0], actions)
        rewards = np.array([finite_reward(each) for each in np.ravel(given)])
        return np.sign(rewards) if self.config.env.clip_reward else rewards
