"""The latents of one search's nodes, and what the network predicts from them.

Only indices, actions, rewards, values and policies cross to and from the network's device.
A node's reward and value come multiplied by the chance that the episode lasts until they are paid,
so a search needs to know nothing of terminations. In a game, they are those of the root's player.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from frugalzero.compiler.function import MOST_ROWS, Compiled
from frugalzero.model.network import Network
from frugalzero.model.transfer import to_device
from frugalzero.search.tree import Expansion, Wave
from frugalzero.spec import Array

_ROWS_IN_A_CPU_CALL = 512  # more would leave the cache between two layers


class _Children(NamedTuple):
    told: Tensor  # [nodes, 2 + policy] the reward, the value and, unless it waits, the raw policy
    # What a node keeps, where the network has a use for it:
    latent: Tensor
    alive: Tensor | None = None  # the chance that the episode lasts until here; see `goes_on`
    memory: Tensor | None = None  # of the value prefix's LSTM
    prefix: Tensor | None = None


class Latents:
    """With `half`, the latents and the parts that make them are bfloat16, and stay so.

    The heads keep float32, since the search acts on small differences between values.
    """

    def __init__(self, network: Network, half: bool = False, compiled: bool = False) -> None:
        self.network, self._half = network, half
        self._tensor = partial(to_device, device=network.device)
        self._dtype = torch.bfloat16 if half else torch.float32
        parts = network.representation, network.action_embedding, network.dynamics, network.trunk
        for layer in nn.ModuleList(parts).modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(self._dtype)  # once, and not by autocast in every wave
        on_cpu = network.device.type == "cpu"
        self._most_rows = _ROWS_IN_A_CPU_CALL if on_cpu else MOST_ROWS
        # A search of continuous actions needs no policy at its leaves, which are half of its nodes.
        self._policy_waits = (
            on_cpu and not network.spec.discrete and isinstance(network.trunk, nn.Identity)
        )
        step = partial(_step, network, half, not self._policy_waits)
        self.step = Compiled(step, "the search", compiled, half=half, any_rows=True)

    def initial_inference(self, stacks: Mapping[str, Any], nodes_each: int) -> tuple[Array, Array]:
        """Start a search. Returns the roots' values and raw policies."""
        network, settings = self.network, self.network.settings
        with _halving(network, self._half):
            roots = network.represent({name: self._tensor(x) for name, x in stacks.items()})
            trunk = network.trunk(roots)
        trunk, size = trunk.float(), len(roots) * nodes_each
        self._nodes = {"latent": roots.new_empty((size, *roots.shape[1:]), dtype=self._dtype)}
        self._nodes["latent"][: len(roots)] = roots
        if network.ending is not None:
            self._nodes["alive"] = trunk.new_ones(size)
        if settings.value_prefix:
            self._nodes["memory"] = trunk.new_zeros((size, 2, settings.lstm_hidden_size))
            self._nodes["prefix"] = trunk.new_zeros(size)
        value = network.value_support.decode(network.value(trunk))
        told = torch.cat([value[:, None], network.policy(trunk)], 1).cpu().numpy()
        self._policies = np.empty((size, told.shape[1] - 1), np.float32)
        self._policies[: len(roots)] = told[:, 1:]
        return told[:, 0].copy(), told[:, 1:].copy()

    def novelty(self, nodes: Array, actions: Array) -> Array:
        network, latents = self.network, self._nodes["latent"].index_select(0, self._tensor(nodes))
        with _halving(network, self._half):
            after = network.dynamics(latents, network.embed(self._tensor(actions)))
        return np.asarray(network.novelty(after.float()).cpu().numpy())

    def policy(self, nodes: Array) -> Array:
        if self._policy_waits:
            latents = self._nodes["latent"].index_select(0, self._tensor(nodes))
            return np.asarray(self.network.policy(latents.float()).numpy())
        return self._policies.take(nodes, 0)

    def expand(self, wave: Wave, actions: Array) -> Expansion:
        count, settings = len(actions), self.network.settings
        inputs = [wave.parent, actions]
        if settings.value_prefix:
            inputs.append(wave.depth % settings.lstm_horizon_len != 0)
        pieces = []
        for begin in range(0, count, self._most_rows):
            end = min(count, begin + self._most_rows)
            parent, *others = [self._tensor(each[begin:end]) for each in inputs]
            parents = {name: table.index_select(0, parent) for name, table in self._nodes.items()}
            children = self.step(parents, *others)
            for name, table in self._nodes.items():
                table[wave.start + begin : wave.start + end] = getattr(children, name)
            pieces.append(children.told.cpu().numpy())  # one copy, since the host waits at each
        told = np.concatenate(pieces)
        reward, value = told[:, :2].T.copy()
        if not self._policy_waits:
            self._policies[wave.start : wave.start + count] = told[:, 2:]
        side, spec = None, self.network.spec
        if spec.players == 2:
            alive = self._nodes["alive"][wave.start : wave.start + count]
            side = np.copysign(1, alive.cpu().numpy())
        return Expansion(reward, value, told[:, 2:] if spec.discrete else None, side)


def _halving(network: Network, half: bool) -> AbstractContextManager[object]:
    device = network.device.type
    return torch.autocast(device, torch.bfloat16, cache_enabled=False) if half else nullcontext()


def _step(
    network: Network,
    half: bool,
    with_policy: bool,
    parents: dict[str, Tensor],
    action: Tensor,
    kept: Tensor | None = None,
) -> _Children:
    """`kept` is false where a value prefix starts anew."""
    with _halving(network, half):
        latent = network.dynamics(parents["latent"], network.embed(action))
        trunk = network.trunk(latent)
    children, latent, trunk = {"latent": latent}, latent.float(), trunk.float()
    reward_logits, memory = network.reward.step(latent, parents.get("memory"))
    reward = network.reward_support.decode(reward_logits)
    value = network.value_support.decode(network.value(trunk))
    if memory is not None and kept is not None:
        children["memory"], children["prefix"] = memory * kept[:, None, None], reward * kept
        reward = reward - parents["prefix"]
    if network.ending is not None:
        children["alive"] = parents["alive"] * network.goes_on(latent)
        reward, value = reward * parents["alive"], value * children["alive"]
    policy = [network.policy(trunk)] if with_policy else []
    told = torch.cat([reward[:, None], value[:, None], *policy], 1)
    return _Children(told, **children)
