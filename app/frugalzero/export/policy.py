"""The policy as one module, from the environment's own observations to its own actions."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from frugalzero.envs.actions import Choices, Ranges
from frugalzero.envs.codec import Codec
from frugalzero.envs.observations import Leaf
from frugalzero.model import gaussian
from frugalzero.model.network import Network


def input_name(leaf: Leaf) -> str:
    return ".".join(["observation", *map(str, leaf.path)])


def head_output(network: Network, stacks: Mapping[str, Tensor]) -> Tensor:
    output: Tensor = network.policy(network.trunk(network.represent(stacks)))
    return output


class Policy(nn.Module):
    """Takes each leaf as [batch, *shape], or with a stack as [batch, n_stack, *shape].

    A last, further input is the mask of legal actions, [batch, actions].
    """

    def __init__(self, network: Network, codec: Codec, n_stack: int) -> None:
        super().__init__()
        self.network, self.codec, self.n_stack = network, codec, n_stack
        actions = codec.actions
        self.decode = _Choose(actions) if isinstance(actions, Choices) else _Bound(actions)

    def forward(self, *inputs: Tensor) -> Tensor:
        codec, count = self.codec, len(self.codec.leaves)
        read = dict(zip(codec.leaves, map(self._read, codec.leaves, inputs), strict=True))
        stacks = {name: read[leaf] for name, leaf in codec.spatial.items()}
        if codec.flat:
            stacks["vector"] = torch.cat([read[leaf] for leaf in codec.flat], 2)
        # A graph cannot refuse a NaN, so it must still give a legal action within the bounds.
        output = head_output(self.network, stacks)
        action: Tensor = self.decode(
            torch.where(output.abs() < math.inf, output, 0), *inputs[count:]
        )
        return action

    def _read(self, leaf: Leaf, raw: Tensor) -> Tensor:
        """`Leaf.read`, for [batch, n_stack] of them."""
        lead = (-1, self.n_stack)
        if leaf.kind == "one_hot":
            elements = raw.reshape(*lead, len(leaf.sizes)).long().unbind(2)
            flags = [
                element[..., None] == torch.arange(start, start + size)
                for element, start, size in zip(elements, leaf.starts, leaf.sizes, strict=True)
            ]
            return torch.cat([each.float() for each in flags], 2)
        if leaf.channels_last:
            raw = raw.reshape(*lead, *leaf.shape).permute(0, 1, 4, 2, 3)
        raw = raw.reshape(*lead, *leaf.model_shape)
        return raw if leaf.kind == "image" else raw.float()


class _Choose(nn.Module):
    table: Tensor  # [actions, *shape] each as the environment takes it

    def __init__(self, actions: Choices) -> None:
        super().__init__()
        every = np.array([actions.decode(index) for index in range(actions.size)], actions.dtype)
        self.register_buffer("table", torch.from_numpy(every))

    def forward(self, logits: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is not None:
            logits = torch.where(mask, logits, -math.inf)
        return self.table[logits.argmax(1)]


class _Bound(nn.Module):
    low: Tensor
    high: Tensor

    def __init__(self, actions: Ranges) -> None:
        super().__init__()
        self.shape, self.kind = actions.shape, getattr(torch, actions.dtype)
        exact = self.kind if self.kind.is_floating_point else torch.float64
        self.register_buffer("low", torch.tensor(actions.low, dtype=exact))
        self.register_buffer("high", torch.tensor(actions.high, dtype=exact))

    def forward(self, output: Tensor) -> Tensor:
        share = (gaussian.mode(output).to(self.low.dtype) + 1) / 2
        action = (self.low * (1 - share) + self.high * share).maximum(self.low).minimum(self.high)
        if not self.kind.is_floating_point:
            action = action.round()
        return action.to(self.kind).reshape(-1, *self.shape)
