"""Arguments that come from environment variables. Tokens do, so their values are never written."""

from collections.abc import Callable, Iterator
from typing import Any

from frugalzero.errors import Refused


class Hidden(str):
    """Its text is the reference, such as `${oc.env:TOKEN}`, and that is all that a writer sees.

    Pickling keeps the value, which so reaches workers on other machines.
    """

    value: Any = None
    fault: str = ""  # why it has no value


def revealed(kwargs: dict[str, Any]) -> dict[str, Any]:
    """For the call that they are meant for, and for nothing else."""

    def value(text: str) -> Any:
        if isinstance(text, Hidden) and text.fault:
            raise Refused(f"The argument {text} cannot be filled in: {text.fault}.")
        return text.value if isinstance(text, Hidden) else text

    return dict(map_texts(value, kwargs))


def map_texts(function: Callable[[str], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {name: map_texts(function, each) for name, each in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(map_texts(function, each) for each in tree)
    return function(tree) if isinstance(tree, str) else tree


def texts(tree: Any) -> Iterator[str]:
    found: list[str] = []
    map_texts(found.append, tree)
    return iter(found)


def hidden_in(tree: Any) -> list[Hidden]:
    return [each for each in texts(tree) if isinstance(each, Hidden)]
