"""Settings as an experiment file that reads back the same."""

from collections.abc import Mapping
from typing import Any

import yaml

from frugalzero.settings.hidden import Hidden
from frugalzero.settings.schema import Config, flatten
from frugalzero.settings.values import looks_typed


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        style = "'" if looks_typed(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text[:], style)

    def inline(self, items: tuple[Any, ...]) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


_Dumper.add_representer(Hidden, _Dumper.text)
_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(tuple, _Dumper.inline)


def dump_config(config: Config) -> str:
    """As `exp_config`, the text repeats the experiment in a new folder."""
    return dump_values(flatten(config))


def dump_values(values: Mapping[str, Any]) -> str:
    return yaml.dump(nested(values), Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Values by dotted key, as groups within groups."""
    root: dict[str, Any] = {}
    for name, value in values.items():
        *parents, last = name.split(".")
        group = root
        for parent in parents:
            group = group.setdefault(parent, {})
        group[last] = value
    return root
