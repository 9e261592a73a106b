"""What the core knows of an environment: the shapes of its observations and actions."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
type Observation = dict[str, Array]  # by the name of each part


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
    """An action is an index below `action_size`, or else a vector in [-1, 1]^size.

    Each of a vector's last numbers may be a *factor*: its range is cut into equal cells, one for
    each of its values.
    """

    parts: tuple[Part, ...]
    discrete: bool  # an action is an index, so that a search can list them all
    action_size: int
    factors: tuple[int, ...] = ()  # how many values each has
    players: int = 1
    sensed: int | None = None  # with a memory: the vector's first numbers, which are observed
    readings: int = 0  # of the observed numbers, those that are not part of a one-hot code

    @property
    def dimensions(self) -> int:
        """The continuous numbers of an action."""
        return 0 if self.discrete else self.action_size - len(self.factors)

    @property
    def flags(self) -> int:
        """Of a mask, and as many logits: one for each action, or for each value of each factor."""
        return self.action_size if self.discrete else sum(self.factors)

    @property
    def action_features(self) -> int:
        """What a network reads of an action: any vector, and then the flags that it sets."""
        return self.flags + (0 if self.discrete else self.action_size)

    @property
    def observed_size(self) -> int:
        return self.vector_size if self.sensed is None else self.sensed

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


def centre_of(index: Any, values: Any) -> Any:
    """Where in [-1, 1] a factor has this one of its values. For arrays and tensors alike."""
    return (2 * index + 1) / values - 1


def index_at(position: Any, values: Any) -> Any:
    """The reverse, still as floats."""
    return (position.clip(-1.0, 1 - 1e-6) + 1) * values // 2
