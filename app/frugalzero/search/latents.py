"""The latents of one search's nodes, and what the network predicts from them.

Only indices, actions, rewards, values and policies cross to and from the network's device.
"""

import numpy as np
import torch

from frugalzero.fused.network import FusedNetwork
from frugalzero.model.network import Network
from frugalzero.model.support import expand_scalar
from frugalzero.search.tree import Expansion, Wave
from frugalzero.spec import Array, Observation


class TorchLatents:
    def __init__(self, network: Network) -> None:
        self.network, self.settings = network, network.settings

    def plant(self, stacks: Observation, nodes_each: int) -> tuple[Array, Array]:
        """Start a search. Returns the roots' values and raw policies."""
        network = self.network
        roots = network.represent({name: network.tensor(stack) for name, stack in stacks.items()})
        size = len(roots) * nodes_each
        self.latents = roots.new_empty((size, *roots.shape[1:]))
        self.latents[: len(roots)] = roots
        if self.settings.value_prefix:
            self.memory = roots.new_zeros((size, 2, self.settings.lstm_hidden_size))
            self.prefix = roots.new_zeros(size)
        trunk = network.trunk(roots)
        value = network.value_support.decode(network.value(trunk))
        return value.cpu().numpy(), network.policy(trunk).cpu().numpy()

    def policy(self, nodes: Array) -> Array:
        network = self.network
        latent = self.latents.index_select(0, network.tensor(nodes))
        return np.asarray(network.policy(network.trunk(latent)).cpu().numpy())

    def expand(self, wave: Wave, actions: Array) -> Expansion:
        network = self.network
        parent = network.tensor(wave.parent)
        before = self.latents.index_select(0, parent)
        latent = network.dynamics(before, network.embed(network.tensor(actions)))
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


class FusedLatents:
    def __init__(self, network: Network) -> None:
        self.network = FusedNetwork(network)

    def plant(self, stacks: Observation, nodes_each: int) -> tuple[Array, Array]:
        frames = stacks["vector"]
        count, n_stack, _ = frames.shape
        roots = self.network.represent(frames, np.arange(count * n_stack).reshape(count, n_stack))
        self.latents = np.empty((len(roots) * nodes_each, roots.shape[1]), np.float32)
        self.latents[: len(roots)] = roots
        return self.network.predict_value(roots), self.network.policy(roots, None)

    def policy(self, nodes: Array) -> Array:
        return np.asarray(self.network.policy(self.latents.take(nodes, 0), None))

    def expand(self, wave: Wave, actions: Array) -> Expansion:
        network = self.network
        latent = network.dynamics(self.latents.take(wave.parent, 0), network.embed(actions))
        self.latents[wave.start : wave.start + len(latent)] = latent
        logits = network.policy(latent, None) if network.spec.discrete else None
        return Expansion(network.predict_reward(latent), network.predict_value(latent), logits)
