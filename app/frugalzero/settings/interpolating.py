"""`${...}`, which OmegaConf fills in once all layers are known."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from yaml import MappingNode, Node, ScalarNode
from yaml.representer import SafeRepresenter

from frugalzero.errors import Refused
from frugalzero.settings.document import Misread
from frugalzero.settings.dumping import nested
from frugalzero.settings.given import Given
from frugalzero.settings.hidden import map_texts, texts
from frugalzero.settings.hiding import escaped, hides
from frugalzero.settings.schema import KEYS
from frugalzero.settings.values import base_type, shown, typed_value, untyped_value

_FILLED_LATER = ("save_path", "eval.save_path")  # by `outputs.paths`, after each `auto`
_NAMES_A_GROUP = re.compile(rf"\$\{{({'|'.join({name.partition('.')[0] for name in KEYS})})\.")


@dataclass(frozen=True)
class Pending:
    name: str
    node: Node
    path: Path | None

    def refusal(self, cause: str) -> Refused:
        place = f"{self.path}, line {self.node.start_mark.line + 1}: " if self.path else ""
        return Refused(place + cause)


def interpolates(name: str, node: Node) -> bool:
    if isinstance(node, ScalarNode):
        return "${" in node.value and name not in _FILLED_LATER
    inner = [value for _, value in node.value] if isinstance(node, MappingNode) else node.value
    return any(interpolates(name, each) for each in inner)


def interpolated(given: Given) -> Given:
    values = given.values
    if not (pending := list(_pending(values))):
        return given
    from hydra.core.utils import setup_globals
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    from frugalzero.settings.resolve import with_defaults

    setup_globals()  # ${now:...}
    known = with_defaults(_replaced(values, {}))
    context = OmegaConf.create(nested(map_texts(escaped, known)))
    written = {each.name: untyped_value(each.name, each.node) for each in pending}
    is_hidden = hides(texts([text for name, text in written.items() if name not in KEYS]))
    found: dict[Pending, Any] = {}
    for each in pending:
        try:
            OmegaConf.update(context, each.name, written[each.name], merge=False)
        except OmegaConfBaseException as error:
            found[each] = _as_text(each, error)
    for each in pending:
        try:
            if each not in found:
                value = OmegaConf.select(context, each.name, throw_on_missing=True)
                if OmegaConf.is_config(value):
                    value = OmegaConf.to_container(value, resolve=True)
                found[each] = _typed(each, SafeRepresenter().represent_data(value), value)
        except OmegaConfBaseException as error:
            found[each] = _as_text(each, error)
    for each in pending:
        if each.name not in KEYS:
            found[each] = _but_the_hidden(found[each], written[each.name], is_hidden)
    file, command_line = _replaced(given.file, found), _replaced(given.command_line, found)
    return replace(given, file=file, command_line=command_line, written=written)


def _but_the_hidden(value: Any, written: Any, is_hidden: Callable[[str], bool]) -> Any:
    if isinstance(written, dict):
        return {key: _but_the_hidden(value[key], each, is_hidden) for key, each in written.items()}
    if isinstance(written, list):
        return [_but_the_hidden(x, y, is_hidden) for x, y in zip(value, written, strict=True)]
    return written if isinstance(written, str) and is_hidden(written) else value


def _typed(pending: Pending, node: Node, value: Any) -> Any:
    try:
        return typed_value(pending.name, node) if pending.name in KEYS else value
    except Misread as error:
        raise pending.refusal(f"{error} It comes from {shown(pending.node)}.") from None


def _as_text(pending: Pending, error: Exception) -> Any:
    """Text may hold these characters by chance, unless it seems to mean a setting."""
    name, node = pending.name, pending.node
    text = untyped_value(name, node)
    if (name in KEYS and base_type(KEYS[name]) is not str) or _NAMES_A_GROUP.search(str(text)):
        cause = str(error).splitlines()[0]
        raise pending.refusal(f"{name}={shown(node)} cannot be filled in: {cause}.") from None
    return _typed(pending, node, text)


def _pending(values: dict[str, Any]) -> Iterator[Pending]:
    for value in values.values():
        if isinstance(value, dict):
            yield from _pending(value)
        elif isinstance(value, Pending):
            yield value


def _replaced(values: dict[str, Any], found: dict[Pending, Any]) -> dict[str, Any]:
    """Without those that are pending and not `found`."""
    result = {}
    for name, value in values.items():
        if not isinstance(value, Pending):
            result[name] = _replaced(value, found) if isinstance(value, dict) else value
        elif value in found:
            result[name] = found[value]
    return result
