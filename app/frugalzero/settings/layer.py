"""The settings of one file, or of the command line, each known by its name and typed by its key."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node, ScalarNode

from frugalzero.errors import Refused
from frugalzero.settings import authors, document, released
from frugalzero.settings.document import Misread
from frugalzero.settings.interpolating import Pending, interpolates
from frugalzero.settings.schema import KEYS, KWARGS
from frugalzero.settings.values import is_null, nearest, shown, typed_value, untyped_value

_GROUPS = {name.rpartition(".")[0] for name in KEYS} - {""} | {*KWARGS}
_NAMES = {*KEYS, *authors.IGNORED, *authors.SUPPORT_KINDS}
_ENTRY = re.compile(rf"({'|'.join(map(re.escape, KWARGS))})\.([^.]+(?:\.[^.]+)*)")


class Layer:
    def __init__(self, path: Path | None = None, recorded: bool = False) -> None:
        """`recorded`: a run wrote it, so `${...}` is text."""
        self._path, self.recorded = path, recorded
        self.values: dict[str, Any] = {}
        self.ignored: list[str] = []

    def take(self, name: str, node: Node) -> None:
        pending = None
        if interpolates(name, node) and not self.recorded:
            pending = Pending(name, node, self._path)
        if name in authors.IGNORED:
            authors.check_ignored(name, node)
            self.ignored.append(name)
        elif name in authors.SUPPORT_KINDS:
            self.values[authors.SUPPORT_KINDS[name]] = authors.is_transformed(name, node)
        elif name in KEYS:
            if name == "agent_name" and isinstance(node, ScalarNode):
                node = ScalarNode(
                    "", authors.AGENT_ALIASES.get(node.value, node.value), node.start_mark
                )
            self.values[name] = pending or typed_value(name, node)
        elif entry := _ENTRY.fullmatch(name):
            *parents, last = entry[2].split(".")
            group = self.values.setdefault(entry[1], {})
            for parent in parents:
                if not isinstance(group.get(parent), dict):
                    group[parent] = {}
                group = group[parent]
            group[last] = pending or untyped_value(name, node)


def leaves(name: str, place: Node, node: Node) -> Iterator[tuple[str, Node, Node]]:
    """The dotted name, the place and the value of each setting at or under `name`."""
    name = authors.KEY_ALIASES.get(name, name)
    if name in _GROUPS:
        if isinstance(node, MappingNode):
            for key, value in document.entries(node):
                yield from leaves(f"{name}.{key.value}", key, value)
        elif not is_null(node):
            example = next((key for key in KEYS if key.startswith(f"{name}.")), f"{name}.size")
            raise Misread(place, f"{name} is a group. Set its keys, such as {example}.")
    elif name in _NAMES or _ENTRY.fullmatch(name):
        yield name, place, node
    elif name.startswith("hydra."):
        yield "hydra", place, node
    else:
        raise Misread(place, f"{shown(ScalarNode('', name))} is not a setting.{_advice(name)}")


def _advice(name: str) -> str:
    if name in released.REMOVED:
        return f" {released.REMOVED[name]}"
    if name == "exp_config":
        return " To build on another file, name it under `defaults`."
    last = name.rpartition(".")[2]
    if elsewhere := [key for key in KEYS if key.rpartition(".")[2] == last]:
        return nearest(name, elsewhere) or f" Did you mean {elsewhere[0]}?"
    names = [*KEYS, *sorted(_GROUPS), *authors.IGNORED, "exp_config"]
    return nearest(name, names) or " The keys are listed in docs/settings.md."


def file_layer(path: Path, root: MappingNode, package: str, recorded: bool) -> Layer:
    """Its keys lie in the group `package`."""
    layer = Layer(path, recorded)
    places: dict[str, Node] = {}
    try:
        # What was removed comes last, when the rest has shown whether a run recorded this file.
        for key, node in sorted(
            document.entries(root), key=lambda e: e[0].value in released.REMOVED
        ):
            stored = key.value in released.REMOVED and released.is_recorded(layer.values)
            if key.value == "defaults" or stored:
                continue
            for name, place, value in leaves(f"{package}." * bool(package) + key.value, key, node):
                setting = authors.SUPPORT_KINDS.get(name, name)
                if setting in places and name != "hydra":
                    raise document.repeated(setting, places[setting], place)
                places[setting] = place
                layer.take(name, value)
        if idle := authors.idle_outside_their_files(layer.ignored):
            raise Misread(places[idle], authors.does_nothing(idle))
    except Misread as error:
        raise Refused(f"{path}, line {error.line}: {error}") from None
    return layer
