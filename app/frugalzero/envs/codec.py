"""Translate between an environment's own spaces and the arrays of the core."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from gymnasium import spaces

from frugalzero.envs.actions import Actions, Choices, Ranges, actions_of
from frugalzero.envs.observations import MASK_KEY, Leaf, Path, leaves_of
from frugalzero.errors import Refused
from frugalzero.model.memory import with_memory
from frugalzero.spec import Array, Observation, Part, Spec
from frugalzero.store import migrations


class Codec:
    """Raises `Refused` for a space that it cannot read, and `BadData` for a value outside one."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        factored: bool = True,
        players: int = 1,
    ) -> None:
        self._arrange(leaves_of(observation_space), actions_of(action_space, factored), players)

    def _arrange(
        self, leaves: tuple[Leaf, ...], actions: Actions, players: int, memory: bool = False
    ) -> None:
        self.leaves, self.actions = leaves, actions
        self.flat = [leaf for leaf in leaves if leaf.kind in ("numbers", "one_hot")]
        self.spatial: dict[str, Leaf] = {}
        size = sum(leaf.model_shape[0] for leaf in self.flat)
        parts = [Part("vector", "vector", (size,))] if size else []
        for kind in ("image", "grid"):
            for number, leaf in enumerate(leaf for leaf in leaves if leaf.kind == kind):
                self.spatial[f"{kind}{number}"] = leaf
                parts.append(Part(f"{kind}{number}", kind, leaf.model_shape))
        factors = () if actions.listed else actions.sizes
        readings = sum(leaf.model_shape[0] for leaf in self.flat if leaf.kind == "numbers")
        spec = Spec(tuple(parts), actions.listed, actions.size, factors, players, readings=readings)
        self.spec = with_memory(spec) if memory else spec

    def remembering(self, memory: bool) -> "Codec":
        """The memory is in its `spec` alone: observations come without it."""
        codec = Codec.__new__(Codec)
        codec._arrange(self.leaves, self.actions, self.spec.players, memory)
        return codec

    def observation(self, raw: Any, rows: tuple[int, ...] = ()) -> Observation:
        """Fresh arrays, by the name of each part. With `rows`, from a batch."""
        parts: Observation = {}
        if pieces := [leaf.read(raw, rows) for leaf in self.flat]:
            parts["vector"] = pieces[0] if len(pieces) == 1 else np.concatenate(pieces, -1)
        for name, leaf in self.spatial.items():
            parts[name] = leaf.read(raw, rows)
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
        """The legal actions as bool [flags], or None where all are. `info` comes first."""
        given = info.get(MASK_KEY)
        if given is None and isinstance(raw, Mapping):
            given = raw.get(MASK_KEY)
        if given is None or not self.spec.flags:
            return None
        return self.actions.mask(given)

    def action(self, action: Any) -> Any:
        """The environment's own action, from an index or a vector in [-1, 1]."""
        return self.actions.decode(action)

    def difference(self, other: "Codec") -> tuple[str, str] | None:
        """The first way in which their spaces differ, as each has it. Float types may differ."""
        if set(self.leaves) != set(other.leaves):
            return _unshared(self.leaves, other.leaves), _unshared(other.leaves, self.leaves)
        if self.spec.players != other.spec.players:
            return f"{self.spec.players} player(s)", f"{other.spec.players}"
        ours, theirs = str(self.actions), str(other.actions)
        if ours == theirs and self.actions.listed != other.actions.listed:
            ours, theirs = (f"env.factored_actions={not x.spec.discrete}" for x in (self, other))
        return None if ours == theirs else (ours, theirs)

    def to_json(self) -> str:
        return json.dumps(
            {
                "observation": [asdict(leaf) for leaf in self.leaves],
                "actions": [asdict(member) for member in self.actions.members],
                "listed": self.actions.listed,
                "players": self.spec.players,
                "memory": self.spec.sensed is not None,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "Codec":
        codec = cls.__new__(cls)
        try:
            stored = migrations.spaces(json.loads(text))
            leaves = tuple(Leaf(**_fields(leaf)) for leaf in stored["observation"])
            members = [(Ranges if "low" in x else Choices)(**_fields(x)) for x in stored["actions"]]
            actions = Actions(members, stored["listed"])
            codec._arrange(leaves, actions, stored["players"], stored["memory"])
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
