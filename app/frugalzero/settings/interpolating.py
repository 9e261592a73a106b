"""`${...}`, which OmegaConf fills in once all layers are known."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from frugalzero.errors import Refused
from frugalzero.settings import recipes
from frugalzero.settings.hidden import map_texts, texts
from frugalzero.settings.hiding import escaped, hides
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import AUTO, KEYS
from frugalzero.settings.text import nested
from frugalzero.settings.values import base_type, shown

_FILLED_LATER = ("save_path", "eval.save_path")  # by `store.paths`, after each `auto`
_NAMES_A_GROUP = re.compile(rf"\$\{{({'|'.join({name.partition('.')[0] for name in KEYS})})\.")


def interpolates(name: str, value: Any) -> bool:
    return name not in _FILLED_LATER and any("${" in text for text in texts(value))


def well_formed(text: str) -> str:
    """A `${` that OmegaConf cannot read is there by chance, and stays text."""
    if "${" not in text or _NAMES_A_GROUP.search(text):
        return text
    from omegaconf import OmegaConf
    from omegaconf.errors import GrammarParseError

    try:
        OmegaConf.create([text])
    except GrammarParseError:
        return escaped(text)
    return text


def filled_in(written: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    """`written` holds `${...}`, by dotted name. `known` are the other settings that were given."""
    from hydra.core.utils import setup_globals
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    setup_globals()  # ${now:...}
    values = with_defaults(known)
    values |= {k: x for k, x in recipes.option("recipe", "base").items() if values[k] == AUTO}
    is_hidden = hides(texts([value for name, value in written.items() if name not in KEYS]))
    try:
        context = OmegaConf.create(nested(map_texts(escaped, values) | dict(written)))
    except OmegaConfBaseException as error:
        raise Refused(f"{error.full_key} cannot be filled in: {_cause(error)}.") from None
    found = {}
    for name, text in written.items():
        try:
            value = OmegaConf.select(context, name, throw_on_missing=True)
            if OmegaConf.is_config(value):
                value = OmegaConf.to_container(value, resolve=True)
        except OmegaConfBaseException as error:
            if not _may_stay(name, text, is_hidden):
                raise Refused(
                    f"{name}={shown(text)} cannot be filled in: {_cause(error)}."
                ) from None
            value = text
        found[name] = value if name in KEYS else _but_the_hidden(value, text, is_hidden)
    return found


def _may_stay(name: str, written: Any, is_hidden: Callable[[str], bool]) -> bool:
    """Text may hold `${` by chance, unless it seems to mean a setting."""
    if name not in KEYS and any(map(is_hidden, texts(written))):
        return True  # a variable is needed only when its function is called
    is_text = name not in KEYS or base_type(KEYS[name]) is str
    return is_text and not _NAMES_A_GROUP.search(str(written))


def _cause(error: Exception) -> str:
    return str(error).splitlines()[0]


def _but_the_hidden(value: Any, written: Any, is_hidden: Callable[[str], bool]) -> Any:
    if isinstance(written, dict):
        return {key: _but_the_hidden(value[key], each, is_hidden) for key, each in written.items()}
    if isinstance(written, list):
        return [_but_the_hidden(x, y, is_hidden) for x, y in zip(value, written, strict=True)]
    return written if isinstance(written, str) and is_hidden(written) else value
