"""An action space as the core sees it: an index, or a vector in [-1, 1]."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from frugalzero.errors import BadData, Refused
from frugalzero.spec import Array

MAX_ACTIONS = 4096
_ROUNDING = 1e-4  # of an action's range


@dataclass(frozen=True)
class Choices:
    """All combinations of some whole numbers, in C order. Agent files store these fields."""

    shape: tuple[int, ...]
    dtype: str
    sizes: tuple[int, ...]
    starts: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def decode(self, action: Any) -> Any:
        index = int(np.asarray(action).item())
        if not self.shape:
            return self.starts[0] + index
        values = np.add(np.unravel_index(index, self.sizes), self.starts)
        return values.astype(self.dtype).reshape(self.shape)

    def encode(self, action: Any) -> int:
        values = _numbers(action, self.shape) - self.starts
        if not ((values == np.rint(values)) & (values >= 0) & (values < self.sizes)).all():
            raise BadData(f"the action is {action}, which its space lacks")
        return int(np.ravel_multi_index(tuple(values.astype(np.int64)), self.sizes))

    def mask(self, given: Any) -> Array:
        """From a flag for each combination, or for each value of each dimension."""
        if isinstance(given, tuple | list) and given and np.ndim(given[0]):
            lengths = tuple(np.size(flags) for flags in given)
            if lengths != self.sizes:
                raise BadData(f"action_mask has parts of sizes {lengths}, not {self.sizes}")
            return self._combine(given)
        flags = _flags(given).ravel()
        if flags.size == self.size:
            return flags
        if flags.size == sum(self.sizes):
            return self._combine(np.split(flags, np.cumsum(self.sizes)[:-1]))
        raise BadData(f"action_mask has {flags.size} entries, but there are {self.size} actions")

    @staticmethod
    def _combine(parts: Any) -> Array:
        flags = [_flags(part) for part in parts]
        return np.ravel(functools.reduce(np.logical_and.outer, flags))


@dataclass(frozen=True)
class Ranges:
    """A bounded box, flattened in C order. Agent files store these fields."""

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.low)

    @functools.cached_property
    def _bounds(self) -> tuple[Array, Array]:
        return np.array(self.low, np.float64), np.array(self.high, np.float64)

    def decode(self, action: Any) -> Array:
        low, high = self._bounds
        share = (np.asarray(action, np.float64).reshape(low.shape) + 1) / 2
        values = np.minimum(np.maximum(low * (1 - share) + high * share, low), high)
        if not self.dtype.startswith("float"):
            values = np.rint(values)
        return values.astype(self.dtype).reshape(self.shape)

    def encode(self, action: Any) -> Array:
        """One beyond the bounds is clipped."""
        shares = self._shares(_numbers(action, self.shape))
        return np.asarray(2 * shares.clip(0, 1) - 1, np.float32)

    def count_beyond(self, actions: Any) -> int:
        shares = self._shares(np.reshape(actions, (-1, self.size)))
        return int((np.abs(shares - 0.5) > 0.5 + _ROUNDING).any(1).sum())

    def _shares(self, numbers: Array) -> Array:
        low, high = self._bounds
        return np.asarray((numbers - low) / np.where(high > low, high - low, 1))


def _numbers(action: Any, shape: tuple[int, ...]) -> Array:
    values = np.asarray(action)
    if values.dtype.kind not in "biuf" or values.size != math.prod(shape):
        raise BadData(f"the action is {action!r}, but its space has numbers of shape {shape}")
    if not np.isfinite(values).all():
        raise BadData("the action holds NaN or infinity")
    return values.ravel().astype(np.float64)


def actions_of(space: spaces.Space[Any]) -> Choices | Ranges:
    shape, dtype = tuple(int(side) for side in space.shape or ()), str(space.dtype)
    if isinstance(space, spaces.Box):
        # Some environments write "no bound" as the largest float.
        if not np.all(np.abs([space.low, space.high], dtype=np.float64) < 1e30):
            raise Refused(
                "the action space is an unbounded Box. Give it bounds with "
                "gymnasium.wrappers.TransformAction(env, lambda a: a, Box(low, high))."
            )
        return Ranges(shape, dtype, _flat(space.low), _flat(space.high))
    if isinstance(space, spaces.Discrete):
        choices = Choices(shape, dtype, _flat(space.n), _flat(space.start))
    elif isinstance(space, spaces.MultiDiscrete):
        choices = Choices(shape, dtype, _flat(space.nvec), _flat(space.start))
    elif isinstance(space, spaces.MultiBinary):
        choices = Choices(shape, dtype, (2,) * math.prod(shape), (0,) * math.prod(shape))
    else:
        raise Refused(
            f"the action space is a {type(space).__name__}, which is not supported. Offer a Box, "
            "Discrete, MultiDiscrete or MultiBinary through gymnasium.wrappers.TransformAction."
        )
    if choices.size > MAX_ACTIONS:
        raise Refused(
            f"the action space has {choices.size:,} actions, and the limit is {MAX_ACTIONS:,}. "
            "Offer fewer, or a Box, through gymnasium.wrappers.TransformAction."
        )
    return choices


def _flat(values: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(values).tolist())


def _flags(given: Any) -> Array:
    values = np.asarray(given)
    # A mask to be added to logits has 0 for the legal actions, the opposite of a flag.
    if values.dtype.kind not in "biuf" or not (values >= 0).all():
        raise BadData("action_mask must hold true or 1 for each legal action, and else false or 0")
    return values.astype(bool)
