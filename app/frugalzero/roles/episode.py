"""What an agent remembers of the episodes that it is playing."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from frugalzero.spec import Array, Observation


class FrameStack:
    """The last observations, padded at the start with the first, and the present legal actions."""

    def __init__(self, first: Observation, mask: Array | None, n_stack: int) -> None:
        self.frames, self.mask = deque([first] * n_stack, maxlen=n_stack), mask

    def push(self, observation: Observation, mask: Array | None) -> None:
        self.frames.append(observation)
        self.mask = mask


def batched(stacks: Sequence[FrameStack]) -> tuple[Observation, Array | None]:
    """The planner's inputs: [n, n_stack, ...] for each part, and the legal actions."""
    frames = {
        name: np.array([[frame[name] for frame in stack.frames] for stack in stacks])
        for name in stacks[0].frames[0]
    }
    given = next((stack.mask for stack in stacks if stack.mask is not None), None)
    if given is None:
        return frames, None
    return frames, np.array([np.ones_like(given) if s.mask is None else s.mask for s in stacks])


def evaluation_noise() -> np.random.Generator:
    """Every episode draws the same candidates, so an agent acts alike wherever it is run."""
    return np.random.default_rng(0)
