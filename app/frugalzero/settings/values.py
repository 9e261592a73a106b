"""From a value as it was typed to one of its key's type, within its bounds."""

import difflib
import math
import os
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Literal, get_args, get_origin

from frugalzero.errors import Refused
from frugalzero.settings.schema import AUTO, KEYS, PARTS, Key

NULLS = ("", "~", "null", "Null", "NULL", "None")
PATH_KEYS = (
    *("save_path", "resume", "env.factory", "env.import_path", "train.load_model_path"),
    *("eval.model_path", "eval.save_path", "report.runs", "data.dataset"),
    *(f"{part}.factory" for part in PARTS),
)

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_NOT_FINITE = re.compile(r"[-+]?\.?(nan|inf)", re.IGNORECASE)


class Bare(str):
    """Typed without quotes."""


class _Mismatch(Exception):
    """The value is not what its key takes. The argument, if any, is a hint."""


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the most alike of `names`, or nothing if none is alike."""
    by_lower = {other.lower(): other for other in names}
    close = difflib.get_close_matches(name.lower()[:100], by_lower, n=1, cutoff=0.5)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""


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


def shown(value: Any) -> str:
    """For a message: short, and on one line."""
    if isinstance(value, list | tuple):
        value = f"[{', '.join(map(shown, value))}]"
    text = "null" if value is None else str(value)
    text = text if text.isprintable() and text else repr(text)
    return text if len(text) <= 60 else text[:57] + "..."


def typed(name: str, value: Any) -> Any:
    key = KEYS[name]
    if str(value).lower() in _words(key):
        return str(value).lower()
    if value in (None, "") and (_is_optional(key) or name == "tag"):
        return None if _is_optional(key) else key.default
    try:
        value = _convert(value, base_type(key), key)
    except _Mismatch as hint:
        raise Refused(f"{name}={shown(value)} must be {describe(key)}.{hint}") from None
    # Not through Path, which would tidy the text and raises for an unknown `~user`.
    return os.path.expanduser(value) if name in PATH_KEYS else value  # noqa: PTH111


def argument(name: str, value: Any) -> Any:
    """An entry of `kwargs`, as JSON could hold it."""
    if isinstance(value, dict):
        return {str(key): argument(f"{name}.{key}", each) for key, each in value.items()}
    if isinstance(value, list):
        return [argument(name, each) for each in value]
    if not (isinstance(value, Bare) and looks_typed(value)):
        return value if isinstance(value, int | float | None) else str(value)
    if value.lower() in _TRUTH:
        return _TRUTH[value.lower()]
    if _NOT_FINITE.fullmatch(value) or not math.isfinite(float(value)):
        raise Refused(f"{name}={shown(value)} must be finite. Quote it if it is text.")
    return float(value) if re.search("[.eE]", value) else int(Decimal(value))


def looks_typed(text: str) -> bool:
    """Whether the text needs quotes to stay text."""
    number = _NUMBER.fullmatch(text) and not re.match(r"0\d", text)
    return bool(number or text in NULLS or text.lower() in _TRUTH or _NOT_FINITE.fullmatch(text))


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


def _convert(value: Any, kind: Any, key: Key) -> Any:
    members = get_args(kind)
    if get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        if ... not in members and len(items) != len(members):
            raise _Mismatch
        return tuple(_convert(item, members[0], key) for item in items)
    if isinstance(value, list | tuple | dict):
        raise _Mismatch
    if kind is str:
        if value in (None, "") or re.search(r"[\x00-\x1f]", str(value)):
            raise _Mismatch
        return str(value)
    text = str(value).strip()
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
