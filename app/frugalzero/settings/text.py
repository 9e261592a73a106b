"""YAML text, in and out. Values stay as they were typed, so that a key can decide their type.

YAML alone reads `3e4` as text and `007` as a number.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from frugalzero.errors import Refused
from frugalzero.settings.values import NULLS, Bare, argument, looks_typed

MAX_BYTES, MAX_DEPTH, MAX_NODES = 256 * 1024, 20, 10_000  # nodes count with aliases expanded


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: Any = {}  # noqa: RUF012

    def bare(self, node: Any) -> Bare | None:
        text = self.construct_scalar(node)
        return None if text in NULLS else Bare(text)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [str(key.value) for key, _ in node.value]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise Refused(f"{twice} is set twice. Keep one.")
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        return self.represent_scalar(self.DEFAULT_SCALAR_TAG, text[:], "'" * looks_typed(text))

    def inline(self, items: tuple[Any, ...]) -> yaml.Node:
        return self.represent_sequence(self.DEFAULT_SEQUENCE_TAG, items, flow_style=True)


_TAG = "tag:yaml.org,2002:"
_BARE_TAGS = ("bare", *(_TAG + name for name in ("int", "float", "bool")))
_TAGS = {None, *_BARE_TAGS, *(_TAG + name for name in ("str", "map", "seq"))}
_Loader.add_implicit_resolver(_TAG + "merge", re.compile("<<$"), ["<"])
_Loader.add_implicit_resolver("bare", re.compile(""), None)
for _tag in _BARE_TAGS:
    _Loader.add_constructor(_tag, _Loader.bare)
_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_multi_representer(str, _Dumper.text)
_Dumper.add_representer(tuple, _Dumper.inline)


def read(path: Path) -> tuple[dict[str, Any], str]:
    """A file's values by dotted key, and its opening, where a comment may name Hydra's package."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Refused(f"it is over {MAX_BYTES // 1024} KiB, the limit for an experiment file.")
        if not isinstance(tree := parse(data) or {}, dict):
            raise Refused("an experiment file holds `key: value` lines.")
        return flat(tree), yaml.reader.Reader(data).prefix(512).lstrip("\N{BYTE ORDER MARK}")
    except (OSError, Refused) as error:
        raise Refused(f"{path}: {getattr(error, 'strerror', error)}") from None


def parse(data: bytes) -> Any:
    try:
        _check_limits(data)
        first, *others = [each for each in yaml.load_all(data, _Loader) if each is not None] or [
            None
        ]
    except yaml.reader.ReaderError as error:
        raise Refused(f"not UTF-8 or UTF-16 text ({error.reason}). Save as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Refused(
            f"not valid YAML by line {line}: {error.problem}. Is there a tab or a no-break space?"
        ) from None
    if others:
        raise Refused("it holds a second document. Remove the `---` above that.")
    return first


def _check_limits(data: bytes) -> None:
    """On the stream of events, so that nothing recurses or expands before it is refused."""
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    nodes = 0
    for event in yaml.parse(data, _Loader):
        if (tag := getattr(event, "tag", None)) not in _TAGS:
            raise Refused(f"the tag {tag} is not supported. Write a plain value.")
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            sizes[event.anchor] = MAX_NODES  # until it ends, an alias of it is endless
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = nodes - before
        if isinstance(event, yaml.NodeEvent):
            nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if nodes > MAX_NODES or len(opened) > MAX_DEPTH:
            raise Refused(f"over the limit of {MAX_NODES:,} values or {MAX_DEPTH} levels.")


def flat(tree: Mapping[Any, Any]) -> dict[str, Any]:
    """By dotted key. An entry of `kwargs` has no key to type it, so it is typed here."""
    values: dict[str, Any] = {}
    for name, value in _leaves(tree, ""):
        if name in values:
            raise Refused(f"{name} is set twice. Keep one.")
        values[name] = argument(name, value) if "kwargs" in name.split(".") else plain(value)
    return values


def _leaves(tree: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and "kwargs" not in prefix.split("."):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return [*map(plain, value)]
    return None if value is None else str(value)


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values by dotted key, as groups within groups."""
    root: dict[str, Any] = {}
    for name, value in values.items():
        *parents, last = name.split(".")
        group = root
        for parent in parents:
            inner = group.get(parent)
            group[parent] = group = dict(inner) if isinstance(inner, dict) else {}
        group[last] = value
    return root


def dump(values: Mapping[str, Any]) -> str:
    """As an experiment file that reads back the same."""
    return yaml.dump(nested(values), Dumper=_Dumper, sort_keys=False, allow_unicode=True)
