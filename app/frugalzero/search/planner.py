"""Search with the network as its model. Latents stay on the network's device throughout."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from frugalzero.model import gaussian
from frugalzero.model.network import Network
from frugalzero.model.support import expand_scalar
from frugalzero.replay.records import Targets
from frugalzero.search.tree import Expansion, Wave, gumbel_noise, search
from frugalzero.settings.schema import Config
from frugalzero.spec import Array, Observation

CONTINUOUS_BRANCHING = 2


class Plan(NamedTuple):
    action: Array  # [roots], or [roots, action size]
    targets: Targets
    overruled: Array  # [roots] the search prefers another action than the policy does


class Planner:
    def __init__(self, network: Network, config: Config) -> None:
        self.network = network.eval()
        self.config = config

    @torch.inference_mode()
    def plan(
        self, stacks: Observation, legal: Array | None, rng: np.random.Generator, explore: bool
    ) -> Plan:
        """Search from `stacks`, each [roots, n_stack, ...].

        Without `explore` all roots share their samples, so an episode goes as it would alone.
        """
        network, config = self.network, self.config
        latent = self._represent(stacks)
        trunk = network.trunk(latent)
        value = network.value_support.decode(network.value(trunk)).cpu().numpy()
        policy = network.policy(trunk)
        model = _LatentModel(network, latent, config, rng, explore)
        if network.spec.discrete:
            logits = _masked(policy, legal)
            gumbel = gumbel_noise(rng, logits.shape) if explore else np.zeros(logits.shape)
            found = search(model.expand, logits, value, gumbel, config.mcts, config.gamma)
            candidates = np.empty((*logits.shape, 0), np.float32)
            action = found.action
            overruled = found.policy.argmax(1) != logits.argmax(1)
        else:
            candidates = model.draw_candidates(policy).cpu().numpy()
            equal = np.zeros(candidates.shape[:2])
            found = search(
                model.expand, equal, value, equal, config.mcts, config.gamma, CONTINUOUS_BRANCHING
            )
            action = candidates[np.arange(len(value)), found.action]
            overruled = found.action >= config.model.policy_action_num
        raw_value = found.value / float(network.reward_scale)
        return Plan(action, Targets(found.policy, candidates, found.action, raw_value), overruled)

    @torch.inference_mode()
    def react(self, stacks: Observation, legal: Array | None) -> Array:
        """The policy's own best actions, without a search."""
        policy = self.network.policy(self.network.trunk(self._represent(stacks)))
        if self.network.spec.discrete:
            return np.asarray(_masked(policy, legal).argmax(1))
        return gaussian.mode(policy).cpu().numpy()

    def _represent(self, stacks: Observation) -> Tensor:
        return self.network.represent(
            {name: self.network.tensor(stack) for name, stack in stacks.items()}
        )


def _masked(policy: Tensor, legal: Array | None) -> Array:
    logits = policy.cpu().numpy()
    return logits if legal is None else np.where(legal, logits, np.float32(-np.inf))


class _LatentModel:
    """The latents, and the value prefix's state, of every node in one search."""

    def __init__(
        self,
        network: Network,
        roots: Tensor,
        config: Config,
        rng: np.random.Generator,
        explore: bool,
    ) -> None:
        self.network, self.settings, self.rng, self.explore = network, config.model, rng, explore
        self.mcts = config.mcts
        self.roots = len(roots)
        size = self.roots * (config.mcts.num_simulations + 1)
        self.latents = roots.new_empty((size, *roots.shape[1:]))
        self.latents[: self.roots] = roots
        if self.settings.value_prefix:
            self.memory = roots.new_zeros((size, 2, self.settings.lstm_hidden_size))
            self.prefix = roots.new_zeros(size)

    def draw_candidates(self, policy: Tensor) -> Tensor:
        """[roots, candidates, action size]"""
        wide_from = self.settings.policy_action_num if self.explore else None
        self.candidates = self._sample(policy[:, None], self.mcts.num_sampled_actions, wide_from)
        return self.candidates

    def expand(self, wave: Wave) -> Expansion:
        network = self.network
        parent = network.tensor(wave.parent)
        before = self.latents.index_select(0, parent)
        latent = network.dynamics(before, network.embed(self._actions(wave, parent, before)))
        block = slice(wave.start, wave.start + len(latent))
        self.latents[block] = latent
        trunk = network.trunk(latent)
        memory = self.memory.index_select(0, parent) if self.settings.value_prefix else None
        reward_logits, memory = network.reward.step(latent, memory)
        means = (
            network.reward_support.mean_point(reward_logits),
            network.value_support.mean_point(network.value(trunk)),
        )
        scalars = expand_scalar(torch.stack(means))
        if memory is not None:
            kept = network.tensor(wave.depth % self.settings.lstm_horizon_len != 0)
            self.memory[block] = memory * kept[:, None, None]
            self.prefix[block] = scalars[0] * kept
            scalars[0] -= self.prefix[parent]
        logits = network.policy(trunk).cpu().numpy() if network.spec.discrete else None
        reward, value = scalars.cpu().numpy()
        return Expansion(reward, value, logits)

    def _actions(self, wave: Wave, parent: Tensor, before: Tensor) -> Tensor:
        network = self.network
        if network.spec.discrete:
            return network.tensor(wave.action)
        # All continuous roots follow one schedule, so a wave leaves either every root or none.
        if wave.depth[0] == 1:
            return self.candidates[parent, network.tensor(wave.action)]
        # An edge is expanded once, so its action can be drawn now, and leaves need no policy.
        policy = network.policy(network.trunk(before)).unflatten(0, (self.roots, -1))
        return self._sample(policy, policy.shape[1]).flatten(0, 1)

    def _sample(self, policy: Tensor, each: int, wide_from: int | None = None) -> Tensor:
        shape = (self.roots if self.explore else 1, each, self.network.spec.action_size)
        noise = self.network.tensor(self.rng.standard_normal(shape, np.float32))
        mean, std = gaussian.parameters(policy, self.settings.min_std)
        reach = self.mcts.max_reach or math.inf
        actions = gaussian.sample(mean, std.clamp(max=reach), noise)
        if wide_from is not None:
            # Far out, the tanh maps every draw to a bound, and the policy could never come back.
            std = (std * self.mcts.std_magnification).clamp(max=reach)
            actions[:, wide_from:] = gaussian.sample(
                mean.clamp(-reach, reach), std, noise[:, wide_from:]
            )
        return actions
