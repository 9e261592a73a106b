"""The policy as one module, from the environment's own observations to its own actions."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from frugalzero.envs.actions import Actions, Choices, Ranges
from frugalzero.envs.codec import Codec
from frugalzero.envs.observations import Leaf, Path
from frugalzero.export.memory import Memory
from frugalzero.model.network import Network
from frugalzero.spec import index_at


def name_of(whole: str, path: Path) -> str:
    return ".".join([whole, *map(str, path)])


def head_output(network: Network, stacks: Mapping[str, Tensor]) -> Tensor:
    output: Tensor = network.policy(network.trunk(network.represent(stacks)))
    return output


class Policy(nn.Module):
    """Takes each leaf as [batch, *shape], or with a stack as [batch, n_stack, *shape].

    With a memory, its state and the last reward follow. A last, further input is the mask.
    It gives each leaf of the action, and then any state.
    """

    def __init__(self, network: Network, codec: Codec, n_stack: int) -> None:
        super().__init__()
        self.network, self.codec, self.n_stack = network, codec, n_stack
        self.decode = _Decode(codec.actions)
        self.memory = None if codec.spec.sensed is None else Memory(codec.spec, n_stack)

    def forward(self, *inputs: Tensor) -> Tensor | tuple[Tensor, ...]:
        codec, others = self.codec, list(inputs[len(self.codec.leaves) :])
        read = dict(zip(codec.leaves, map(self._read, codec.leaves, inputs), strict=True))
        stacks = {name: read[leaf] for name, leaf in codec.spatial.items()}
        if codec.flat:
            stacks["vector"] = torch.cat([read[leaf] for leaf in codec.flat], 2)
        if self.memory is not None:
            stacks["vector"] = self.memory.recall(stacks, others.pop(0), others.pop(0))
        # A graph cannot refuse a NaN, so it must still give a legal action within the bounds.
        output, distribution = head_output(self.network, stacks), self.network.distribution
        action = distribution.mode(torch.where(output.abs() < math.inf, output, 0), *others)
        outputs: list[Tensor] = self.decode(action)
        if self.memory is not None:
            outputs.append(self.memory.keep(stacks["vector"], distribution.features(action)))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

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


class _Decode(nn.Module):
    """`Actions.decode`, for a batch, and without the nesting."""

    sizes: Tensor
    strides: Tensor  # of each choice, among all combinations

    def __init__(self, actions: Actions) -> None:
        super().__init__()
        self.actions, sizes = actions, actions.sizes
        self.members = nn.ModuleList(
            _Choose(each) if isinstance(each, Choices) else _Bound(each) for each in actions.members
        )
        strides = [math.prod(sizes[at + 1 :]) for at in range(len(sizes) * actions.listed)]
        self.register_buffer("sizes", torch.tensor(sizes, dtype=torch.int64))
        self.register_buffer("strides", torch.tensor(strides, dtype=torch.int64))

    def forward(self, action: Tensor) -> list[Tensor]:
        actions, indices = self.actions, action
        if actions.listed:
            indices = action[:, None] // self.strides % self.sizes
        elif actions.sizes:
            indices = index_at(action[:, actions.dimensions :], self.sizes).long()
        return [
            member((indices if isinstance(member, _Choose) else action)[:, columns])
            for member, columns in zip(self.members, actions.columns, strict=True)
        ]


class _Choose(nn.Module):
    starts: Tensor

    def __init__(self, choices: Choices) -> None:
        super().__init__()
        self.shape, self.kind = choices.shape, getattr(torch, choices.dtype)
        self.register_buffer("starts", torch.tensor(choices.starts))

    def forward(self, indices: Tensor) -> Tensor:
        return (indices + self.starts).to(self.kind).reshape(-1, *self.shape)


class _Bound(nn.Module):
    low: Tensor
    high: Tensor

    def __init__(self, actions: Ranges) -> None:
        super().__init__()
        self.shape, self.kind = actions.shape, getattr(torch, actions.dtype)
        exact = self.kind if self.kind.is_floating_point else torch.float64
        self.register_buffer("low", torch.tensor(actions.low, dtype=exact))
        self.register_buffer("high", torch.tensor(actions.high, dtype=exact))

    def forward(self, numbers: Tensor) -> Tensor:
        share = (numbers.to(self.low.dtype) + 1) / 2
        action = (self.low * (1 - share) + self.high * share).maximum(self.low).minimum(self.high)
        if not self.kind.is_floating_point:
            action = action.round()
        return action.to(self.kind).reshape(-1, *self.shape)
