"""Translate between an environment's own spaces and the arrays of the core."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from gymnasium import spaces

from frugalzero.envs.actions import Choices, Ranges, actions_of
from frugalzero.envs.observations import MASK_KEY, Leaf, Path, leaves_of
from frugalzero.errors import Refused
from frugalzero.spec import Array, Observation, Part, Spec


class Codec:
    """Raises `Refused` for a space that it cannot read, and `BadData` for a value outside one."""

    def __init__(
        self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]
    ) -> None:
        self._arrange(leaves_of(observation_space), actions_of(action_space))

    def _arrange(self, leaves: tuple[Leaf, ...], actions: Choices | Ranges) -> None:
        self.leaves, self.actions = leaves, actions
        self.flat = [leaf for leaf in leaves if leaf.kind in ("numbers", "one_hot")]
        self.spatial: dict[str, Leaf] = {}
        size = sum(leaf.model_shape[0] for leaf in self.flat)
        parts = [Part("vector", "vector", (size,))] if size else []
        for kind in ("image", "grid"):
            for number, leaf in enumerate(leaf for leaf in leaves if leaf.kind == kind):
                self.spatial[f"{kind}{number}"] = leaf
                parts.append(Part(f"{kind}{number}", kind, leaf.model_shape))
        self.spec = Spec(tuple(parts), isinstance(actions, Choices), actions.size)

    def observation(self, raw: Any) -> Observation:
        """Fresh arrays, by the name of each part."""
        parts: Observation = {}
        if pieces := [leaf.read(raw) for leaf in self.flat]:
            parts["vector"] = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        for name, leaf in self.spatial.items():
            parts[name] = leaf.read(raw)
        return parts

    def raw(self, parts: Observation) -> dict[Path, Array]:
        """Each leaf's own array again, from parts that are stacked as [n, ...]."""
        arrays = {leaf.path: leaf.raw(parts[name]) for name, leaf in self.spatial.items()}
        begin = 0
        for leaf in self.flat:
            end = begin + leaf.model_shape[0]
            arrays[leaf.path], begin = leaf.raw(parts["vector"][:, begin:end]), end
        return arrays

    def mask(self, raw: Any, info: Mapping[str, Any]) -> Array | None:
        """The legal actions as bool [action_size], or None where all are. `info` comes first."""
        given = info.get(MASK_KEY)
        if given is None and isinstance(raw, Mapping):
            given = raw.get(MASK_KEY)
        if given is None or not isinstance(self.actions, Choices):
            return None
        return self.actions.mask(given)

    def action(self, action: Any) -> Any:
        """The environment's own action, from an index or a vector in [-1, 1]."""
        return self.actions.decode(action)

    def difference(self, other: "Codec") -> tuple[str, str] | None:
        """The first way in which their spaces differ, as each has it. Float types may differ."""
        if set(self.leaves) != set(other.leaves):
            return _unshared(self.leaves, other.leaves), _unshared(other.leaves, self.leaves)
        ours, theirs = _described(self.actions), _described(other.actions)
        return None if ours == theirs else (ours, theirs)

    def to_json(self) -> str:
        kind = "choices" if self.spec.discrete else "ranges"
        leaves = [asdict(leaf) for leaf in self.leaves]
        return json.dumps({"observation": leaves, kind: asdict(self.actions)})

    @classmethod
    def from_json(cls, text: str) -> "Codec":
        codec = cls.__new__(cls)
        try:
            stored = json.loads(text)
            leaves = tuple(Leaf(**_fields(leaf)) for leaf in stored["observation"])
            if "choices" in stored:
                codec._arrange(leaves, Choices(**_fields(stored["choices"])))
            else:
                codec._arrange(leaves, Ranges(**_fields(stored["ranges"])))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Refused(f"The agent file's record of its spaces is damaged: {error!r}") from None
        return codec


def _fields(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in stored.items()}


def _unshared(leaves: tuple[Leaf, ...], others: tuple[Leaf, ...]) -> str:
    words = (
        f"{leaf.label} with {list(leaf.sizes)} values from {list(leaf.starts)}"
        if leaf.kind == "one_hot"
        else f"{leaf.label} as {leaf.kind} of shape {leaf.shape}"
        for leaf in leaves
        if leaf not in others
    )
    return ", ".join(words) or "no such observation"


def _described(actions: Choices | Ranges) -> str:
    if isinstance(actions, Choices):
        return f"actions with {list(actions.sizes)} values from {list(actions.starts)}"
    low, high = (" ".join(f"{x:.5g}" for x in bound) for bound in (actions.low, actions.high))
    return (
        f"{'' if actions.dtype.startswith('float') else 'whole '}actions from [{low}] to [{high}]"
    )
