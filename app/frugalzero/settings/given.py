"""What the user asked for, before defaults and `auto` are filled in."""

from dataclasses import dataclass, field
from typing import Any

from frugalzero.settings.schema import KWARGS


@dataclass(frozen=True)
class Given:
    """Values by dotted key, each of its key's type (or `auto`) and within its bounds."""

    file: dict[str, Any] = field(default_factory=dict)
    command_line: dict[str, Any] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()  # keys of the authors' code that do nothing here
    written: dict[str, Any] = field(
        default_factory=dict
    )  # those with `${...}`, as they were, by dotted name
    received: frozenset[str] = frozenset()  # keys whose values a run's config.yaml gave
    exp_config: str | None = None  # the experiment file's name, without its folder

    @property
    def values(self) -> dict[str, Any]:
        return overlay(self.file, self.command_line)

    @property
    def trusts_code(self) -> bool:
        """No file can say so, since it may be someone else's."""
        return self.command_line.get("trust_code") is True


def overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """`above` wins; within `env.kwargs` and its like, entry by entry."""
    values = below | above
    for name in values.keys() & KWARGS:
        values[name] = below.get(name, {}) | above.get(name, {})
    return values
