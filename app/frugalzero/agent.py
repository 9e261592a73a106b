"""A trained agent, for use in your own code."""

import copy
import os
from typing import Any

from gymnasium import Env

from frugalzero.envs.codec import Codec
from frugalzero.envs.making import make_env
from frugalzero.model.network import Network
from frugalzero.outputs import agent_file
from frugalzero.roles.episode import FrameStack, batched, evaluation_noise
from frugalzero.search.planner import Planner
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import Config, assemble


class Agent:
    """Speaks the environment's own spaces. Call `reset` at the start of each episode."""

    def __init__(self, path: str | os.PathLike[str], device: str = "cpu") -> None:
        stored = agent_file.read(path)
        self.config = assemble(Config, with_defaults(stored.settings))
        self._codec = Codec.from_json(stored.spaces)
        network = Network(self.config, self._codec.spec).to(device)
        network.load_weights(stored.weights)
        self._planner = Planner(network, self.config)
        self.reset()

    def reset(self) -> None:
        self._stack: FrameStack | None = None
        self._rng = evaluation_noise()

    def act(self, observation: Any, action_mask: Any = None, *, search: bool = True) -> Any:
        """The action for the episode's next observation. Without `search`, the policy's own."""
        self._stack = self._seeing(observation, action_mask)
        if not search:
            return self._codec.action(self._planner.react(*batched([self._stack]))[0])
        plan = self._planner.plan(*batched([self._stack]), self._rng, explore=False)
        return self._codec.action(plan.action[0])

    def value(self, observation: Any, action_mask: Any = None) -> float:
        """The search value, in reward units, were this the next observation. Changes nothing."""
        stack = self._seeing(observation, action_mask)
        plan = self._planner.plan(*batched([stack]), evaluation_noise(), explore=False)
        return float(plan.targets.value[0])

    def make_env(self, render: bool = False) -> Env[Any, Any]:
        """The environment as evaluation plays it, with its preprocessing."""
        return make_env(self.config.env, training=False, render=render)

    def _seeing(self, raw: Any, action_mask: Any) -> FrameStack:
        observation = self._codec.observation(raw)
        mask = self._codec.mask(raw, {} if action_mask is None else {"action_mask": action_mask})
        if mask is not None and not mask.any():
            raise ValueError("The action mask allows no action.")
        if self._stack is None:
            return FrameStack(observation, mask, self.config.env.n_stack)
        stack = copy.deepcopy(self._stack)
        stack.push(observation, mask)
        return stack
