"""What the core knows of an environment: the shapes of its observations and actions."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Observation = dict[str, Array]  # by the name of each part


@dataclass(frozen=True)
class Part:
    """One array of an observation.

    A vector is float32 [size], a grid float32 [channels, height, width], and an image uint8
    [channels, height, width]. An observation has at most one vector, named "vector".
    """

    name: str
    kind: Literal["vector", "grid", "image"]
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.kind == "image" else np.float32)


@dataclass(frozen=True)
class Spec:
    """Discrete actions are indices below `action_size`; continuous ones lie in [-1, 1]^size."""

    parts: tuple[Part, ...]
    discrete: bool
    action_size: int

    def has(self, kind: str) -> bool:
        return any(part.kind == kind for part in self.parts)

    @property
    def spatial(self) -> bool:
        """With an image or a grid."""
        return any(part.kind != "vector" for part in self.parts)

    @property
    def vector_size(self) -> int:
        return sum(part.shape[0] for part in self.parts if part.kind == "vector")

    @property
    def grid_size(self) -> int:
        return sum(math.prod(part.shape) for part in self.parts if part.kind == "grid")
