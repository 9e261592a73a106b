"""Which runs repeat one experiment."""

from collections.abc import Mapping
from typing import Any

from frugalzero.settings.resolve import HARDWARE_KEYS

PER_RUN_KEYS = (
    *("env.base_seed", "env.import_path", "save_path", "resume", "log.tensorboard"),
    "recipe",  # all that it brings is in the other keys
    *HARDWARE_KEYS,
)


def experiment(values: Mapping[str, Any]) -> dict[str, Any]:
    """Of the values by dotted key, those that the seeds of an experiment share."""
    return {name: value for name, value in values.items() if name not in PER_RUN_KEYS}
