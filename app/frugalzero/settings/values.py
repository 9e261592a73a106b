"""From a YAML node to a value of its key's type, within its bounds."""

import difflib
import math
import os
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal, get_args, get_origin

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from frugalzero.settings.document import NULLS, Misread, entries
from frugalzero.settings.schema import AUTO, KEYS, PARTS, Key

PATH_KEYS = (
    *("save_path", "resume", "env.factory", "env.import_path", "train.load_model_path"),
    *("eval.model_path", "eval.save_path", "report.runs", "data.dataset"),
    *(f"{part}.factory" for part in PARTS),
)

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_NOT_FINITE = re.compile(r"[-+]?\.?(nan|inf)", re.IGNORECASE)


class _Mismatch(Exception):
    """The value is not what its key takes. The argument, if any, is a hint."""


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the most alike of `names`, or nothing if none is alike."""
    by_lower = {other.lower(): other for other in names}
    close = difflib.get_close_matches(name.lower()[:100], by_lower, n=1, cutoff=0.5)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""


def is_null(node: Node) -> bool:
    return _is_unquoted(node) and node.value in NULLS


def base_type(key: Key) -> Any:
    """The key's type without its `| None`, or the words that it also takes."""
    return get_args(key.type)[0] if _is_optional(key) else key.type


def describe(key: Key) -> str:
    """What the key takes, in words."""
    words = _describe_type(base_type(key))
    bounds = {"at least": key.at_least, "above": key.above, "at most": key.at_most}
    if limits := [
        f"{word} {bound:{',' if isinstance(bound, int) else 'g'}}"
        for word, bound in bounds.items()
        if bound is not None
    ]:
        words += f" ({', '.join(limits)})"
    return ", or ".join([words, *["null"] * _is_optional(key), *_words(key)])


def shown(node: Node) -> str:
    """The value for a message: short, and on one line."""
    if isinstance(node, MappingNode):
        return "{...}"
    if isinstance(node, SequenceNode):
        text = f"[{', '.join(map(shown, node.value))}]"
    else:
        text = node.value if node.value.isprintable() and node.value else repr(node.value)
    return text if len(text) <= 60 else text[:57] + "..."


def typed_value(name: str, node: Node) -> Any:
    key = KEYS[name]
    if isinstance(node, ScalarNode):
        if node.value.lower() in _words(key):
            return node.value.lower()
        if _is_optional(key) and (is_null(node) or not node.value):
            return None
        if name == "tag" and not node.value:
            return key.default
    try:
        value = _convert(node, base_type(key), key)
    except _Mismatch as hint:
        raise Misread(node, f"{name}={shown(node)} must be {describe(key)}.{hint}") from None
    # Not through Path, which would tidy the text and raises for an unknown `~user`.
    return os.path.expanduser(value) if name in PATH_KEYS else value  # noqa: PTH111


def untyped_value(name: str, node: Node) -> Any:
    """A value that no key describes, as JSON could hold it."""
    if isinstance(node, MappingNode):
        return {
            key.value: untyped_value(f"{name}.{key.value}", item) for key, item in entries(node)
        }
    if isinstance(node, SequenceNode):
        return [untyped_value(name, item) for item in node.value]
    text = node.value
    if not _is_unquoted(node) or not looks_typed(text):
        return text
    if text in NULLS or text.lower() in _TRUTH:
        return _TRUTH.get(text.lower())
    if _NOT_FINITE.fullmatch(text) or not math.isfinite(float(text)):
        raise Misread(node, f"{name}={shown(node)} must be finite. Quote it if it is text.")
    return float(text) if re.search("[.eE]", text) else int(Decimal(text))


def looks_typed(text: str) -> bool:
    """Whether the text needs quotes to stay text."""
    number = _NUMBER.fullmatch(text) and not re.match(r"0\d", text)
    return bool(number or text in NULLS or text.lower() in _TRUTH or _NOT_FINITE.fullmatch(text))


def _is_unquoted(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style


def _is_optional(key: Key) -> bool:
    return type(None) in get_args(key.type)


def _words(key: Key) -> list[str]:
    """Those that stand in place of a value."""
    others = get_args(key.type)[1:] if _is_optional(key) else ()
    return [word for other in others for word in get_args(other)] + [AUTO] * key.auto


def _describe_type(kind: Any) -> str:
    members = get_args(kind)
    if get_origin(kind) is Literal:
        return f"one of {', '.join(members)}"
    if get_origin(kind) is tuple:
        size = "" if ... in members else f" of {len(members)}"
        return f"a list{size}, each {_describe_type(members[0])}"
    words = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    return words.get(kind, "a mapping")


def _convert(node: Node, kind: Any, key: Key) -> Any:
    members = get_args(kind)
    if get_origin(kind) is tuple:
        items = node.value if isinstance(node, SequenceNode) else [node]
        if ... not in members and len(items) != len(members):
            raise _Mismatch
        return tuple(_convert(item, members[0], key) for item in items)
    if not isinstance(node, ScalarNode):
        raise _Mismatch
    text = node.value
    if kind is str:
        if not text or (is_null(node) and text != "None") or re.search(r"[\x00-\x1f]", text):
            raise _Mismatch
        return text
    text = text.strip()
    if kind in (int, float):
        return _number(text, kind, key)
    choices = _TRUTH | {"1": True, "0": False} if kind is bool else {m.lower(): m for m in members}
    if text.lower() not in choices:
        raise _Mismatch(nearest(text, members))
    return choices[text.lower()]


def _number(text: str, kind: Any, key: Key) -> Any:
    if not _NUMBER.fullmatch(text):
        raise _Mismatch
    exact = Decimal(text)  # a float would round a large seed
    if exact.copy_abs() >= (2**63 if kind is int else 1e308):
        raise _Mismatch(" This one is too large.")
    number = kind(exact)
    if (
        (kind is int and number != exact)
        or (key.at_least is not None and number < key.at_least)
        or (key.above is not None and number <= key.above)
        or (key.at_most is not None and number > key.at_most)
    ):
        raise _Mismatch
    return number
