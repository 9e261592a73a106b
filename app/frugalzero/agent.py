"""A trained agent, for use in your own code."""

import copy
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Env

from frugalzero.envs.codec import Codec
from frugalzero.envs.making import make_env
from frugalzero.envs.rows import lengths, row_of
from frugalzero.errors import BadData, Refused
from frugalzero.roles.episode import FrameStack, batched, evaluation_noise
from frugalzero.search.planner import make_planner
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
        # The first search loads the compiled kernels, which would hold up the first action.
        spec, n_stack = self._codec.spec, self.config.env.n_stack
        blank = {part.name: np.zeros((1, n_stack, *part.shape), part.dtype) for part in spec.parts}
        self._planner.plan(blank, None, evaluation_noise(), explore=False)

    def reset(self) -> None:
        self._stacks: list[FrameStack] = []  # one for each environment
        self._rng = evaluation_noise()

    def act(self, observation: Any, action_mask: Any = None, *, search: bool = True) -> Any:
        """The action for the episode's next observation. Without `search`, the policy's own."""
        return self._act([self._seeing(observation, action_mask, self._past(1)[0])], search)[0]

    def act_batch(
        self,
        observations: Any,
        action_masks: Any = None,
        episode_starts: Any = None,
        *,
        search: bool = True,
    ) -> Array:
        """The actions for a vector environment, in one search. Arrays have a row for each member.

        `episode_starts` flags the observations that open an episode, so that what came before is
        forgotten. That matters where `env.n_stack` is above 1.
        """
        count = self._rows(observations)
        if count is None:
            raise BadData("The observations have no axis for the environments. For one, use act.")
        starts = np.zeros(count, bool) if episode_starts is None else np.ravel(episode_starts)
        for name, given in (("action_masks", action_masks), ("episode_starts", starts)):
            if wrong := set(() if given is None else lengths(given)) - {count}:
                raise BadData(f"There are {count} observations, but {wrong.pop()} {name}.")
        stacks = [
            self._seeing(
                row_of(observations, row),
                None if action_masks is None else row_of(action_masks, row),
                None if starts[row] else past,
            )
            for row, past in enumerate(self._past(count))
        ]
        return np.array(self._act(stacks, search))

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
        stack = self._seeing(observation, action_mask, self._past(1)[0])
        plan = self._planner.plan(*batched([stack]), evaluation_noise(), explore=False)
        return float(plan.targets.value[0])

    def make_env(self, render: bool = False) -> Env[Any, Any]:
        """The environment as evaluation plays it, with its preprocessing."""
        trust.recognise_own_run(self._path.parent)
        trust.require(flatten(self.config), ["env"], self._path, self._trusted)
        return make_env(self.config.env, training=False, render=render)

    def _act(self, stacks: list[FrameStack], search: bool) -> list[Any]:
        self._stacks = stacks
        if search:
            actions = self._planner.plan(*batched(stacks), self._rng, explore=False).action
        else:
            actions = self._planner.react(*batched(stacks))
        return [self._codec.action(action) for action in actions]

    def _rows(self, observations: Any) -> int | None:
        """None for a single observation."""
        leaf = self._codec.leaves[0]
        first = leaf.find(observations)
        if first.ndim <= len(leaf.shape):
            return None
        if len(first) == 0 or set(lengths(observations)) != {len(first)}:
            raise BadData("Each part of the observations needs one row for each environment.")
        return len(first)

    def _past(self, count: int) -> Sequence[FrameStack | None]:
        if len(self._stacks) == count:
            return self._stacks
        if self._stacks and self.config.env.n_stack > 1:
            raise ValueError(
                f"The agent remembers {len(self._stacks)} episode(s), not {count}. Call reset."
            )
        return [None] * count

    def _seeing(self, raw: Any, action_mask: Any, past: FrameStack | None) -> FrameStack:
        observation = self._codec.observation(raw)
        mask = self._codec.mask(raw, {} if action_mask is None else {"action_mask": action_mask})
        if mask is not None and not mask.any():
            raise ValueError("The action mask allows no action.")
        if past is None:
            return FrameStack(observation, mask, self.config.env.n_stack)
        stack = copy.deepcopy(past)
        stack.push(observation, mask)
        return stack
