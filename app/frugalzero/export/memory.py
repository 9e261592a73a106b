"""`model.memory` within an exported policy, as a state that the caller hands back each step.

The state is a flag that the episode has begun, the stack's older vectors, and `memory.carried`.
So all zeros open an episode.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from frugalzero.model import memory
from frugalzero.spec import Array, Observation, Spec


class Memory(nn.Module):
    carry: Tensor

    def __init__(self, spec: Spec, n_stack: int) -> None:
        super().__init__()
        self.spec, self.n_stack = spec, n_stack
        self.register_buffer("carry", torch.tensor(memory.CARRY))
        for part in spec.parts[1:]:
            for name, side in zip(("rows", "columns"), part.shape[1:], strict=True):
                self.register_buffer(f"{part.name}_{name}", torch.tensor(memory.regions(side)))

    def recall(self, stacks: Mapping[str, Tensor], state: Tensor, reward: Tensor) -> Tensor:
        """The stack of vectors, with the memory in them."""
        spec, size = self.spec, self.spec.vector_size
        numbers = [stacks["vector"][:, -1]] if spec.sensed else []
        for part in spec.parts[1:]:
            rows, columns = (self.get_buffer(f"{part.name}_{x}") for x in ("rows", "columns"))
            numbers.append((rows @ stacks[part.name][:, -1].float() @ columns.T).flatten(1))
        senses = torch.cat(numbers, 1)
        first = functional.pad(senses, (0, size - senses.shape[1]))
        present = torch.cat([functional.pad(senses, (0, spec.action_features)), reward[:, None]], 1)
        vectors = state[:, 1:].reshape(-1, self.n_stack, size)
        newest = vectors[:, -1] + present.repeat(1, memory.ROWS)
        later = torch.cat([vectors[:, :-1], newest[:, None]], 1)
        return torch.where(state[:, :1, None] > 0, later, first[:, None])

    def keep(self, vectors: Tensor, action: Tensor) -> Tensor:
        """The next state. `action` is as the network reads it."""
        carried = self.carry @ vectors[:, -1].unflatten(1, (memory.ROWS, -1))
        before = carried.shape[2] - 1 - action.shape[1]
        carried = carried + functional.pad(action, (before, 1))[:, None]
        begun = torch.ones_like(action[:, :1])
        return torch.cat([begun, vectors[:, 1:].flatten(1), carried.flatten(1)], 1)


def inputs_for(stacks: Observation, spec: Spec) -> tuple[Array, Array]:
    """A state and a reward from which `recall` gives these stacks."""
    vectors = stacks["vector"].copy()
    newest = vectors[:, -1].reshape(len(vectors), memory.ROWS, -1).copy()
    reward, senses = newest[:, 0, -1].copy(), memory.senses(_newest(stacks), spec)
    newest[..., : senses.shape[1]] -= senses[:, None]
    newest[..., -1] -= reward[:, None]
    vectors[:, -1] = newest.reshape(len(vectors), -1)
    return _state(vectors), reward


def state_after(stacks: Observation, actions: Array, spec: Spec) -> Array:
    vectors = np.roll(stacks["vector"], -1, 1)
    vectors[:, -1] = memory.carried(stacks["vector"][:, -1], actions, spec).reshape(
        len(actions), -1
    )
    return _state(vectors)


def _newest(stacks: Observation) -> Observation:
    return {name: stack[:, -1] for name, stack in stacks.items()}


def _state(vectors: Array) -> Array:
    return np.pad(vectors.reshape(len(vectors), -1), ((0, 0), (1, 0)), constant_values=1)
