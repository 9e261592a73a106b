"""Which arguments are `Hidden`, whether typed or stored, and what they stand for here and now."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from frugalzero.settings.hidden import Hidden, map_texts, texts
from frugalzero.settings.schema import KWARGS
from frugalzero.settings.text import nested

_VARIABLE = re.compile(r"\$\{\s*oc\.env\s*:")
_ARGUMENT = re.compile(r"\$\{\s*(\.|\w+\.kwargs)")


def hides(arguments: Iterable[str]) -> Callable[[str], bool]:
    """Among these, one that names another argument may lead to a variable too."""
    indirect = any(map(_VARIABLE.search, arguments))
    return lambda text: bool(_VARIABLE.search(text) or (indirect and _ARGUMENT.search(text)))


def escaped(text: str) -> str:
    """As OmegaConf must get it, to give it back unchanged."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def with_hidden(values: dict[str, Any]) -> dict[str, Any]:
    """`values` holds every key."""
    arguments = {name: values[name] for name in KWARGS}
    is_hidden = hides(texts(arguments))
    if not any(map(is_hidden, texts(arguments))):
        return values
    from hydra.core.utils import setup_globals
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    def template(text: str) -> str:
        return text[:] if is_hidden(text) else escaped(text)

    def filled(tree: Any, holder: Any, key: Any) -> Any:
        if isinstance(tree, dict):
            return {name: filled(each, holder[key], name) for name, each in tree.items()}
        if isinstance(tree, list | tuple):
            return type(tree)(filled(each, holder[key], n) for n, each in enumerate(tree))
        if not (isinstance(tree, str) and is_hidden(tree)):
            return tree
        hidden = Hidden(tree)
        try:
            found = holder[key]
            is_tree = OmegaConf.is_config(found)
            hidden.value = OmegaConf.to_container(found, resolve=True) if is_tree else found
        except OmegaConfBaseException as error:
            hidden.fault = str(error).splitlines()[0].rpartition("interpolation: ")[2].strip('"')
        return hidden

    setup_globals()  # ${now:...}
    root = OmegaConf.create(nested(map_texts(escaped, values) | map_texts(template, arguments)))
    return values | {
        name: filled(tree, root[name.partition(".")[0]], "kwargs")
        for name, tree in arguments.items()
    }
