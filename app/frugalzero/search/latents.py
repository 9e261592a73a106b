"""The latents of one search's nodes, and what the network predicts from them.

Only indices, actions, rewards, values and policies cross to and from the network's device.
A node's reward and value come multiplied by the chance that the episode lasts until they are paid,
so a search needs to know nothing of terminations.
"""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from frugalzero.fused.agreement import differ, perturbed
from frugalzero.fused.network import FusedNetwork
from frugalzero.model.network import Network
from frugalzero.model.support import expand_scalar
from frugalzero.replay.synthetic import observations
from frugalzero.search.tree import Expansion, Wave
from frugalzero.spec import Array, Observation


class TorchLatents:
    """With `half`, the latents and the parts that make them are bfloat16, and stay so.

    The heads keep float32, since the search acts on small differences between values.
    """

    def __init__(self, network: Network, half: bool = False) -> None:
        self.network, self.settings = network, network.settings
        device = network.reward_scale.device.type
        self._halving = partial(torch.autocast, device, torch.bfloat16) if half else nullcontext
        self._dtype = torch.bfloat16 if half else torch.float32
        parts = network.representation, network.action_embedding, network.dynamics, network.trunk
        for layer in nn.ModuleList(parts).modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(self._dtype)  # once, and not by autocast in every wave

    def initial_inference(self, stacks: Mapping[str, Any], nodes_each: int) -> tuple[Array, Array]:
        """Start a search. Returns the roots' values and raw policies."""
        network = self.network
        with self._halving():
            roots = network.represent({name: network.tensor(x) for name, x in stacks.items()})
            trunk = network.trunk(roots)
        size = len(roots) * nodes_each
        self.latents = roots.new_empty((size, *roots.shape[1:]), dtype=self._dtype)
        self.latents[: len(roots)] = roots
        trunk = trunk.float()
        self.alive = trunk.new_ones(size)
        if self.settings.value_prefix:
            self.memory = trunk.new_zeros((size, 2, self.settings.lstm_hidden_size))
            self.prefix = trunk.new_zeros(size)
        value = network.value_support.decode(network.value(trunk))
        (values,), policy = _fetch(value[None], network.policy(trunk))
        self.policies = np.empty((size, policy.shape[1]), np.float32)
        self.policies[: len(roots)] = policy
        return values, policy

    def policy(self, nodes: Array) -> Array:
        return self.policies.take(nodes, 0)

    def expand(self, wave: Wave, actions: Array) -> Expansion:
        network = self.network
        parent = network.tensor(wave.parent)
        before = self.latents.index_select(0, parent)
        with self._halving():
            latent = network.dynamics(before, network.embed(network.tensor(actions)))
            trunk = network.trunk(latent)
        block = slice(wave.start, wave.start + len(latent))
        self.latents[block] = latent
        trunk = trunk.float()
        memory = self.memory.index_select(0, parent) if self.settings.value_prefix else None
        reward_logits, memory = network.reward.step(latent.float(), memory)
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
        if network.ending is not None:
            alive = self.alive.index_select(0, parent)
            self.alive[block] = alive * network.goes_on(latent.float())
            scalars *= torch.stack([alive, self.alive[block]])
        (reward, value), policy = _fetch(scalars, network.policy(trunk))
        self.policies[block] = policy
        return Expansion(reward, value, policy if network.spec.discrete else None)


def _fetch(scalars: Tensor, policy: Tensor) -> tuple[Array, Array]:
    """[kinds, n] and [n, size] in one copy, since the host waits for the device at each."""
    joined = torch.cat([scalars.flatten(), policy.flatten()]).cpu().numpy()
    first, second = np.split(joined, [scalars.numel()])
    return first.reshape(scalars.shape), second.reshape(policy.shape)


class FusedLatents:
    def __init__(self, network: Network) -> None:
        self.network = FusedNetwork(network)

    def initial_inference(self, stacks: Observation, nodes_each: int) -> tuple[Array, Array]:
        frames = {name: np.asarray(part) for name, part in stacks.items()}  # a pool gives tensors
        count, n_stack, *_ = next(iter(frames.values())).shape
        rows = np.arange(count * n_stack).reshape(count, n_stack)
        roots = self.network.represent(self.network.shrink(frames), rows)
        self.latents = np.empty((len(roots) * nodes_each, roots.shape[1]), np.float32)
        self.latents[: len(roots)] = roots
        self.alive = np.ones(len(self.latents), np.float32)
        return self.network.predict_value(roots), self.network.policy(roots, None)

    def policy(self, nodes: Array) -> Array:
        return np.asarray(self.network.policy(self.latents.take(nodes, 0), None))

    def expand(self, wave: Wave, actions: Array) -> Expansion:
        network = self.network
        latent = network.dynamics(self.latents.take(wave.parent, 0), network.embed(actions))
        block = slice(wave.start, wave.start + len(latent))
        self.latents[block] = latent
        logits = network.policy(latent, None) if network.spec.discrete else None
        reward, value = network.predict_reward(latent), network.predict_value(latent)
        if network.ending:
            alive = self.alive.take(wave.parent)
            self.alive[block] = alive * network.goes_on(latent)
            reward *= alive
            value *= self.alive[block]
        return Expansion(reward, value, logits)


def latents_for(network: Network, fused: bool, half: bool) -> TorchLatents | FusedLatents:
    """Fused only if that predicts what the torch modules do."""
    if fused and network.reward_scale.is_cpu:
        trial = perturbed(network, 0)
        expected = _one_step(TorchLatents(trial), trial)
        with suppress(Exception):  # whatever an edit of the modules has broken
            if not any(map(differ, _one_step(FusedLatents(trial), trial), expected)):
                return FusedLatents(network)
    return TorchLatents(network, half)


@torch.inference_mode()
def _one_step(latents: TorchLatents | FusedLatents, network: Network) -> list[Array]:
    spec, rng, roots = network.spec, np.random.default_rng(0), np.arange(8)
    value, policy = latents.initial_inference(observations(spec, (8, network.n_stack), rng), 2)
    wave = Wave(8, roots, roots % spec.action_size, np.ones_like(roots))
    drawn = rng.uniform(-1, 1, (8, spec.action_size)).astype(np.float32)
    after = latents.expand(wave, wave.action if spec.discrete else drawn)
    return [value, policy, after.reward, after.value]
