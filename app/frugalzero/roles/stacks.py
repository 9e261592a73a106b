"""What an agent remembers of the episodes that it is playing."""

import numpy as np

from frugalzero.model import memory
from frugalzero.spec import Array, Observation, Spec


class Stacks:
    """Each episode's last observations, padded at the start with the first, and its legal actions.

    Methods take the `rows` that they are about, and arrays with an entry for each of those.
    """

    def __init__(self, spec: Spec, n_stack: int, count: int) -> None:
        self._spec = spec
        self._frames = {p.name: np.zeros((count, n_stack, *p.shape), p.dtype) for p in spec.parts}
        self._legal, self._masked = np.ones((count, spec.flags), bool), np.zeros(count, bool)

    def __len__(self) -> int:
        return len(self._masked)

    def begin(self, rows: Array, observation: Observation, mask: Array | None) -> None:
        if self._spec.sensed is not None:
            observation = memory.begun(observation, self._spec)
        for name, frames in self._frames.items():
            frames[rows] = observation[name][:, None]
        self._allow(rows, mask)

    def push(
        self, rows: Array, action: Array, reward: Array, seen: Observation, mask: Array | None
    ) -> Observation:
        """Returns what was seen, with any memory."""
        if self._spec.sensed is not None:
            last = self._frames["vector"][rows, -1]
            seen = memory.advanced(last, action, reward, seen, self._spec)
        for name, frames in self._frames.items():
            if frames.shape[1] > 1:
                frames[rows, :-1] = frames[rows, 1:]
            frames[rows, -1] = seen[name]
        self._allow(rows, mask)
        return {name: seen[name] for name in self._frames}

    def of(self, rows: Array) -> tuple[Observation, Array | None]:
        """The planner's inputs: [n, n_stack, ...] for each part, and the legal actions."""
        legal = self._legal[rows] if self._masked[rows].any() else None
        return {name: frames[rows] for name, frames in self._frames.items()}, legal

    def _allow(self, rows: Array, mask: Array | None) -> None:
        self._legal[rows], self._masked[rows] = True if mask is None else mask, mask is not None


def evaluation_noise() -> np.random.Generator:
    """Every episode draws the same candidates, so an agent acts alike wherever it is run."""
    return np.random.default_rng(0)
