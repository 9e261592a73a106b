"""From an experiment file and `key=value` overrides to a checked `Given`."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from frugalzero.errors import Refused
from frugalzero.settings import authors, document
from frugalzero.settings.document import Misread
from frugalzero.settings.given import Given
from frugalzero.settings.schema import AUTO, KEYS
from frugalzero.settings.values import (
    base_type,
    is_null,
    nearest,
    shown,
    typed_value,
    untyped_value,
)

CONFIG_FOLDER = Path(__file__).parents[1] / "config"
KWARGS = "env.kwargs"
QUOTED = r"""'[^']*'|"[^"]*\""""

_GROUPS = {name.rpartition(".")[0] for name in KEYS} - {""} | {KWARGS}
_NAMES = {*KEYS, *authors.IGNORED, *authors.SUPPORT_KINDS}


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIG_FOLDER / "exp").glob("*.yaml"))}


def read_settings(exp_config: str | os.PathLike[str] | None, overrides: Sequence[str]) -> Given:
    """Check both. An `exp_config=` among the overrides wins; so does a key's last override."""
    if isinstance(overrides, str):
        raise Refused(f"overrides must be a list of key=value texts, such as [{overrides!r}].")
    command_line = _Layer()
    for name, text in map(split_override, overrides):
        try:
            node = _command_line_node(name, text)
            if name == "exp_config":
                exp_config = None if is_null(node) else node.value
                continue
            for leaf, _, value in _leaves(name, node, node):
                command_line.take(leaf, value)
        except Misread as error:
            raise Refused(str(error)) from None
    file = _read_file(_find(os.fspath(exp_config))) if exp_config else _Layer()
    values = authors.as_they_read(file.values) if file.ignored else file.values
    return Given(
        file=_free_candidate_counts(values, command_line.values),
        command_line=command_line.values,
        ignored=tuple(dict.fromkeys(file.ignored + command_line.ignored)),
    )


def split_override(override: str) -> tuple[str, str]:
    name, equals, text = override.partition("=")
    name = name.strip().lstrip("+")
    if not (name and equals):
        is_file = name in presets() or name.endswith((".yaml", ".yml"))
        hint = f" Did you mean exp_config={name}?" if is_file else ""
        raise Refused(f"'{override}' must have the form key=value, with no space around =.{hint}")
    return name, text


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


def parse_inline(name: str, text: str) -> Node:
    """A list or a mapping from the command line, where Hydra's `{size:5}` needs no space."""
    spaced = re.sub(rf"({QUOTED})|[{{,]\s*[\w.]+:", lambda match: match[1] or f"{match[0]} ", text)
    try:
        root = document.parse(os.fsencode(spaced))
    except Misread as error:
        raise Refused(f"{name}={shown(ScalarNode('', text))}: {error}") from None
    return root or (SequenceNode("", []) if text.startswith("[") else MappingNode("", []))


class _Layer:
    """The values from one source."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.ignored: list[str] = []

    def take(self, name: str, node: Node) -> None:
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
            self.values[name] = typed_value(name, node)
        else:
            *parents, last = name.removeprefix(f"{KWARGS}.").split(".")
            group = self.values.setdefault(KWARGS, {})
            for parent in parents:
                if not isinstance(group.get(parent), dict):
                    group[parent] = {}
                group = group[parent]
            group[last] = untyped_value(name, node)


def _leaves(name: str, place: Node, node: Node) -> Iterator[tuple[str, Node, Node]]:
    """The dotted name, the place and the value of each setting at or under `name`."""
    name = authors.KEY_ALIASES.get(name, name)
    if name in _GROUPS:
        if isinstance(node, MappingNode):
            for key, value in document.entries(node):
                yield from _leaves(f"{name}.{key.value}", key, value)
        elif not is_null(node):
            example = next((key for key in KEYS if key.startswith(f"{name}.")), f"{name}.size")
            raise Misread(place, f"{name} is a group. Set its keys, such as {example}.")
    elif name in _NAMES or re.fullmatch(rf"{KWARGS}(\.[^.]+)+", name):
        yield name, place, node
    elif name.startswith("hydra."):
        yield "hydra", place, node
    else:
        raise Misread(place, f"{shown(ScalarNode('', name))} is not a setting.{_advice(name)}")


def _advice(name: str) -> str:
    if name == "exp_config":
        return " An experiment file cannot name another."
    last = name.rpartition(".")[2]
    if elsewhere := [key for key in KEYS if key.rpartition(".")[2] == last]:
        return nearest(name, elsewhere) or f" Did you mean {elsewhere[0]}?"
    names = [*KEYS, *sorted(_GROUPS), *authors.IGNORED, "exp_config"]
    return nearest(name, names) or " The keys are listed in docs/settings.md."


def _command_line_node(name: str, text: str) -> Node:
    takes_text = name == "exp_config" or (name in KEYS and base_type(KEYS[name]) is str)
    if text.startswith(("[", "{")) and not takes_text:
        return parse_inline(name, text)
    # On a command line `~` is the home folder, and not YAML's null.
    is_quoted = text != unquoted(text) or text == "~"
    return ScalarNode("", unquoted(text), style="'" if is_quoted else None)


def _find(exp_config: str) -> Path:
    known = presets()
    path = known.get(exp_config) or Path(os.path.expanduser(exp_config))  # noqa: PTH111
    # os.path answers False where Path raises, as for a name that is too long.
    if os.path.isdir(path):  # noqa: PTH112
        raise Refused(f"exp_config={path} is a folder. Name a file, such as {path}/config.yaml.")
    if not os.path.exists(path):  # noqa: PTH110
        beside = path.parent.glob("*.y*ml") if os.path.isdir(path.parent) else ()  # noqa: PTH112
        hint = nearest(str(path), [*known, *map(str, beside)])
        raise Refused(
            f"exp_config={exp_config} is neither a preset nor a file.{hint}\n"
            f"The presets are {', '.join(known)}."
        )
    return path


def _read_file(path: Path) -> _Layer:
    layer = _Layer()
    places: dict[str, Node] = {}
    try:
        root = document.read(path)
        if root is None or is_null(root):
            raise Refused(f"{path} holds no settings. For the defaults, leave exp_config out.")
        if not isinstance(root, MappingNode):
            raise Misread(root, "an experiment file holds `key: value` lines.")
        for key, node in document.entries(root):
            for name, place, value in _leaves(key.value, key, node):
                setting = authors.SUPPORT_KINDS.get(name, name)
                if setting in places and name != "hydra":
                    raise document.repeated(setting, places[setting], place)
                places[setting] = place
                layer.take(name, value)
    except Misread as error:
        raise Refused(f"{path}, line {error.line}: {error}") from None
    return layer


def _free_candidate_counts(file: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The counts of a continuous search must agree, so the file's give way to a changed one."""
    top, sampled = "mcts.num_top_actions", "mcts.num_sampled_actions"
    near, wide = "model.policy_action_num", "model.random_action_num"
    numbers = {name: value for name, value in (file | changes).items() if isinstance(value, int)}
    changed = {name for name in (top, sampled, near, wide) if changes.get(name) != file.get(name)}
    changed &= changes.keys()
    total = numbers.get(sampled, 0)
    follow = []
    if sampled in changed:
        follow = [near, wide]
    elif changed & {near, wide}:
        follow, total = [sampled], numbers.get(near, 0) + numbers.get(wide, 0)
    if changed and 0 < total < numbers.get(top, 0):
        follow += [sampled, near, wide] if top in changes else [top]
    return file | {name: AUTO for name in follow if name in file}
