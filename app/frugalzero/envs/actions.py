"""An action space as the core sees it: an index, or a vector in [-1, 1]."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from frugalzero.envs.observations import Path
from frugalzero.errors import BadData, Refused
from frugalzero.spec import Array, centre_of, index_at

MOST_LISTED = 4096  # actions of an exact search
_FEW_COMBINATIONS = 64  # more are learnt sooner as factors
_FEW_VALUES = 32  # of a whole number that is a choice, and not an amount
_ROUNDING = 1e-4  # of an action's range


class MaskOfCombinations(BadData):
    """Factors cannot obey one."""


@dataclass(frozen=True)
class Choices:
    """Whole numbers, each with its own values. Agent files store these fields."""

    shape: tuple[int, ...]
    dtype: str
    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    path: Path = ()  # keys and indices that lead to it

    def decode(self, indices: Array) -> Any:
        """From [..., numbers]."""
        values = (indices + self.starts).astype(self.dtype)
        values = values.reshape(indices.shape[:-1] + self.shape)
        return values if values.ndim else int(values)

    def encode(self, action: Any) -> Array:
        values = _numbers(action, self.shape) - self.starts
        if not ((values == np.rint(values)) & (values >= 0) & (values < self.sizes)).all():
            raise BadData(f"the action is {action}, which its space lacks")
        return np.asarray(values, np.int64)

    def __str__(self) -> str:
        return f"actions with {list(self.sizes)} values from {list(self.starts)}"


@dataclass(frozen=True)
class Ranges:
    """A bounded box, flattened in C order. Agent files store these fields."""

    shape: tuple[int, ...]
    dtype: str
    low: tuple[float, ...]
    high: tuple[float, ...]
    path: Path = ()

    @functools.cached_property
    def _bounds(self) -> tuple[Array, Array]:
        return np.array(self.low, np.float64), np.array(self.high, np.float64)

    def decode(self, numbers: Array) -> Array:
        low, high = self._bounds
        share = (numbers + 1) / 2
        values = np.minimum(np.maximum(low * (1 - share) + high * share, low), high)
        if not self.dtype.startswith("float"):
            values = np.rint(values)
        return np.asarray(values.astype(self.dtype).reshape(numbers.shape[:-1] + self.shape))

    def encode(self, action: Any) -> Array:
        """One beyond the bounds is clipped."""
        return np.asarray(2 * self._shares(_numbers(action, self.shape)).clip(0, 1) - 1)

    def beyond(self, actions: Any) -> Array:
        shares = self._shares(np.reshape(actions, (-1, len(self.low))))
        return np.asarray((np.abs(shares - 0.5) > 0.5 + _ROUNDING).any(1))

    def _shares(self, numbers: Array) -> Array:
        low, high = self._bounds
        return np.asarray((numbers - low) / np.where(high > low, high - low, 1))

    def __str__(self) -> str:
        low, high = (" ".join(f"{x:.5g}" for x in bound) for bound in (self.low, self.high))
        whole = "" if self.dtype.startswith("float") else "whole "
        return f"{whole}actions from [{low}] to [{high}]"


class Actions:
    """The leaves of an action space. `listed`: an action is an index into all combinations."""

    def __init__(self, members: Sequence[Choices | Ranges], listed: bool) -> None:
        self.members, self.listed = tuple(members), listed
        self.sizes = tuple(size for m in members if isinstance(m, Choices) for size in m.sizes)
        self.dimensions = sum(len(m.low) for m in members if isinstance(m, Ranges))
        self.size = math.prod(self.sizes) if listed else self.dimensions + len(self.sizes)
        self.columns: list[slice] = []  # of each member, among the indices or the numbers
        ends = {Choices: 0, Ranges: 0}
        for member in members:
            begin = ends[type(member)]
            ends[type(member)] += math.prod(member.shape)
            self.columns.append(slice(begin, ends[type(member)]))

    def decode(self, action: Any, rows: tuple[int, ...] = ()) -> Any:
        """The environment's own action or, with `rows`, a batch as Gymnasium lays it out."""
        if self.listed:
            index = np.reshape(action, rows)
            numbers = indices = index[..., None]
            if len(self.sizes) > 1:
                indices = np.stack(np.unravel_index(index, self.sizes), -1)
        else:
            numbers = indices = np.asarray(action, np.float64).reshape(*rows, self.size)
            if self.sizes:
                indices = index_at(numbers[..., self.dimensions :], np.array(self.sizes))
        return self.nested(
            [
                member.decode((indices if isinstance(member, Choices) else numbers)[..., columns])
                for member, columns in zip(self.members, self.columns, strict=True)
            ]
        )

    def nested(self, leaves: Sequence[Any]) -> Any:
        return _nested([(m.path, leaf) for m, leaf in zip(self.members, leaves, strict=True)])

    def encode(self, action: Any) -> Any:
        found: dict[type, list[Array]] = {Choices: [np.zeros(0, np.int64)], Ranges: []}
        for member in self.members:
            found[type(member)].append(member.encode(_find(action, member.path, "the action")))
        indices = np.concatenate(found[Choices])
        if self.listed:
            return int(np.ravel_multi_index(tuple(indices), self.sizes))
        centres = centre_of(indices, np.array(self.sizes))
        return np.concatenate([*found[Ranges], centres], dtype=np.float32)

    def count_beyond(self, actions: Any) -> int:
        """Of a batch of the environment's own."""
        ranges = (m for m in self.members if isinstance(m, Ranges))
        return int(np.any([m.beyond(_find(actions, m.path, "actions")) for m in ranges], 0).sum())

    def mask(self, given: Any) -> Array:
        """From flags for each combination or each factor's values: joined, listed or nested."""
        listed = isinstance(given, tuple | list) and not all(map(np.isscalar, given))
        if isinstance(given, Mapping) or listed:
            return self._of_factors(self._by_member(given))
        flags, combinations = _flags(given).ravel(), math.prod(self.sizes)
        if self.listed and flags.size == combinations:
            return flags
        if flags.size == sum(self.sizes):
            return self._of_factors(np.split(flags, np.cumsum(self.sizes)[:-1]))
        if flags.size == combinations and not self.dimensions:
            raise MaskOfCombinations(
                "action_mask has a flag for each combination. Give one for each value of each "
                "component, or use env.factored_actions=false"
            )
        due = combinations if self.listed else sum(self.sizes)
        raise BadData(f"action_mask has {flags.size} entries, but there are {due} actions")

    def _by_member(self, given: Any) -> list[Array]:
        keys = {member.path[0] for member in self.members if member.path}
        if isinstance(given, Mapping) and (unknown := given.keys() - keys):
            raise BadData(f"action_mask has {unknown.pop()!r}, which the action space lacks")
        parts: list[Array] = []
        for member in (m for m in self.members if isinstance(m, Choices)):
            own = _find(given, member.path, "action_mask", optional=True)
            if own is None:
                own = np.ones(sum(member.sizes), bool)
            if not np.iterable(own) or all(map(np.isscalar, own)):
                own = np.split(np.ravel(own), np.cumsum(member.sizes)[:-1])
            parts += [_flags(flags).ravel() for flags in own]
        if (lengths := tuple(map(len, parts))) != self.sizes:
            raise BadData(f"action_mask has parts of sizes {lengths}, not {self.sizes}")
        return parts

    def _of_factors(self, parts: Sequence[Array]) -> Array:
        if self.listed:
            return np.ravel(functools.reduce(np.logical_and.outer, parts))
        return np.asarray(np.concatenate(parts) & all(part.any() for part in parts))

    def __str__(self) -> str:
        places = ("".join(f"[{key!r}] " for key in member.path) for member in self.members)
        return " and ".join(map("{}{}".format, places, self.members))


def actions_of(space: spaces.Space[Any], factored: bool = True) -> Actions:
    """Unless `factored`, combinations are listed as far as may be, and no box is a choice."""
    members = list(_walk(space, (), factored))
    if not members:
        raise Refused("the action space is empty. Give it at least one choice or number.")
    unlisted = Actions(members, listed=False)
    most = _FEW_COMBINATIONS if factored and len(unlisted.sizes) > 1 else MOST_LISTED
    few = not unlisted.dimensions and math.prod(unlisted.sizes) <= most
    return Actions(members, listed=True) if few else unlisted


def _walk(space: spaces.Space[Any], path: Path, factored: bool) -> Iterator[Choices | Ranges]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        members = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, member in members:
            yield from _walk(member, (*path, key), factored)
        return
    shape, dtype = tuple(int(side) for side in space.shape or ()), str(space.dtype)
    label = "the action space" + "".join(f"[{key!r}]" for key in path)
    if isinstance(space, spaces.Discrete):
        yield Choices(shape, dtype, _flat(space.n), _flat(space.start), path)
    elif isinstance(space, spaces.MultiDiscrete):
        yield Choices(shape, dtype, _flat(space.nvec), _flat(space.start), path)
    elif isinstance(space, spaces.MultiBinary):
        yield Choices(shape, dtype, (2,) * math.prod(shape), (0,) * math.prod(shape), path)
    elif not isinstance(space, spaces.Box):
        raise Refused(
            f"{label} is a {type(space).__name__}, which is not supported. Offer a Box, Discrete, "
            "MultiDiscrete or MultiBinary through gymnasium.wrappers.TransformAction."
        )
    # Some environments write "no bound" as the largest float.
    elif not np.all(np.abs([space.low, space.high], dtype=np.float64) < 1e30):
        raise Refused(
            f"{label} is an unbounded Box. Give it bounds with "
            "gymnasium.wrappers.TransformAction(env, lambda a: a, Box(low, high))."
        )
    else:
        values = space.high.astype(np.float64) - space.low + 1
        if factored and not dtype.startswith("float") and (values <= _FEW_VALUES).all():
            sizes, starts = (_flat(each.astype(np.int64)) for each in (values, space.low))
            yield Choices(shape, dtype, sizes, starts, path)
        else:
            yield Ranges(shape, dtype, _flat(space.low), _flat(space.high), path)


def _nested(leaves: Sequence[tuple[Path, Any]]) -> Any:
    if not leaves[0][0]:
        return leaves[0][1]
    groups: dict[str | int, list[tuple[Path, Any]]] = {}
    for path, leaf in leaves:
        groups.setdefault(path[0], []).append((path[1:], leaf))
    members = {key: _nested(group) for key, group in groups.items()}
    return tuple(members.values()) if [*members] == [*range(len(members))] else members


def _find(whole: Any, path: Path, name: str, optional: bool = False) -> Any:
    try:
        for key in path:
            if optional and (whole is None or (isinstance(whole, Mapping) and key not in whole)):
                return None
            whole = whole[key]
    except (LookupError, TypeError):
        raise BadData(f"{name} lacks {''.join(f'[{key!r}]' for key in path)}") from None
    return whole


def _numbers(action: Any, shape: tuple[int, ...]) -> Array:
    values = np.asarray(action)
    if values.dtype.kind not in "biuf" or values.size != math.prod(shape):
        raise BadData(f"the action is {action!r}, but its space has numbers of shape {shape}")
    if not np.isfinite(values).all():
        raise BadData("the action holds NaN or infinity")
    return values.ravel().astype(np.float64)


def _flat(values: Any) -> tuple[Any, ...]:
    return tuple(np.ravel(values).tolist())


def _flags(given: Any) -> Array:
    values = np.asarray(given)
    # A mask to be added to logits has 0 for the legal actions, the opposite of a flag.
    if values.dtype.kind not in "biuf" or not (values >= 0).all():
        raise BadData("action_mask must hold true or 1 for each legal action, and else false or 0")
    return values.astype(bool)
