"""YAML as a tree of nodes, within limits.

Nodes keep each value's line and its text as typed, so that the key decides the type: YAML alone
reads `3e4` as text and `007` as a number.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.reader import Reader, ReaderError

from frugalzero.errors import Refused

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_NODES = 10_000  # keys and values, with aliases expanded

NULLS = ("", "~", "null", "Null", "NULL", "None")
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, *(_TAG + name for name in ("str", "int", "float", "bool", "map", "seq"))}


class Misread(Exception):
    """A fault at a place in a document. Whoever knows the document's name reports it."""

    def __init__(self, place: Node | yaml.Event | int, cause: str) -> None:
        super().__init__(cause)
        mark = getattr(place, "start_mark", None)
        self.line = place if isinstance(place, int) else mark and mark.line + 1


class Document(NamedTuple):
    path: Path
    root: MappingNode
    opening: str  # its first characters, where a comment may name Hydra's package


def read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"exp_config={path} cannot be read: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise Refused(f"{path} is over {MAX_BYTES // 1024} KiB, the limit for an experiment file.")
    try:
        root = parse(data) or MappingNode("", [])
        if isinstance(root, ScalarNode) and root.value in NULLS:
            root = MappingNode("", [])
        if not isinstance(root, MappingNode):
            raise Misread(root, "an experiment file holds `key: value` lines.")
        entries(root)
    except Misread as error:
        raise Refused(f"{path}, line {error.line}: {error}") from None
    return Document(path, root, Reader(data).prefix(512).lstrip("\N{BYTE ORDER MARK}"))


def defaults(root: MappingNode) -> Node | None:
    return next((node for key, node in entries(root) if key.value == "defaults"), None)


def parse(data: bytes) -> Node | None:
    """The root of the one document in `data`; None if there is none."""
    try:
        _check_limits(data)
        roots = [root for root in yaml.compose_all(data, yaml.CSafeLoader) if root.value]
    except ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        raise Misread(line, f"not UTF-8 or UTF-16 text ({error.reason}). Save as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data) from None
    if len(roots) > 1:
        raise Misread(roots[1], "a second document starts here. Remove the `---` above it.")
    return roots[0] if roots else None


def entries(mapping: MappingNode) -> list[tuple[ScalarNode, Node]]:
    """A mapping's keys and values, with those that `<<` merges in."""
    own: dict[str, tuple[ScalarNode, Node]] = {}
    merged: dict[str, tuple[ScalarNode, Node]] = {}
    for key, value in mapping.value:
        if not isinstance(key, ScalarNode):
            raise Misread(key, "a key must be a plain name.")
        if key.tag == _TAG + "merge":
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                if not isinstance(source, MappingNode):
                    raise Misread(key, "`<<` merges groups only.")
                merged = {entry[0].value: entry for entry in entries(source)} | merged
        elif key.value in own:
            raise repeated(key.value, own[key.value][0], key)
        else:
            own[key.value] = key, value
    return list((merged | own).values())


def repeated(name: str, first: Node, second: Node) -> Misread:
    return Misread(second, f"{name} is already set on line {first.start_mark.line + 1}. Keep one.")


@dataclass
class _Extent:
    anchor: str | None
    nodes: int = 1
    depth: int = 0


def _check_limits(data: bytes) -> None:
    """Measure the stream of events, so that nothing recurses or expands before it is refused."""
    enclosing: list[_Extent] = []
    anchored: dict[str | None, _Extent] = {}
    nodes = 0
    for event in yaml.parse(data, yaml.CSafeLoader):
        if (tag := getattr(event, "tag", None)) not in _PLAIN_TAGS:
            raise Misread(event, f"the tag {tag} is not supported. Write a plain value.")
        if isinstance(event, yaml.CollectionEndEvent):
            extent = enclosing.pop()
        elif isinstance(event, yaml.NodeEvent):
            extent = _Extent(event.anchor)
            if isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchored:
                    raise Misread(event, f"*{event.anchor} names nothing that ends above it.")
                extent = anchored[event.anchor]
            nodes += extent.nodes
        else:
            continue
        if nodes > MAX_NODES:
            raise Misread(event, f"over the limit of {MAX_NODES:,} values, with aliases expanded.")
        if len(enclosing) + extent.depth > MAX_DEPTH:
            raise Misread(event, f"nested deeper than the limit of {MAX_DEPTH} levels.")
        if isinstance(event, yaml.CollectionStartEvent):
            enclosing.append(extent)
            continue
        anchored[extent.anchor] = extent
        if enclosing:
            enclosing[-1].nodes += extent.nodes
            enclosing[-1].depth = max(enclosing[-1].depth, extent.depth + 1)


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes) -> Misread:
    line = error.problem_mark.line if error.problem_mark else 0
    lines = data.split(b"\n")
    if b"\t" in b"".join(lines[line : line + 1]):
        return Misread(line + 1, "YAML does not allow a tab here. Indent with spaces.")
    # One after a colon makes the line a text, which YAML notices only on the next.
    for index in (line, line - 1):
        if "\N{NO-BREAK SPACE}".encode() in b"".join(lines[index : index + 1]):
            return Misread(index + 1, "a no-break space is no space to YAML. Type it again.")
    cause = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} on line {error.context_mark.line + 1})"
    return Misread(line + 1, cause + ".")
