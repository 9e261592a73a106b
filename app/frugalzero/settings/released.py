"""Settings that an earlier release recorded, which lack the keys that are younger."""

from typing import Any

from frugalzero.settings.schema import AUTO, KEYS

# As runs acted then, where that is not today's default.
BEFORE_THEY_WERE_KEYS = {
    "rl.curiosity": 0.0,
    "train.policy_gradient_scale": 1.0,
    "mcts.mean_candidate": False,
    "mcts.mirrored": False,
    "mcts.inner_spread": 1.0,
    "model.patches": False,
    "model.end_flag": False,
}
# Keys that runs recorded and that are gone, with what to tell someone who gives one.
REMOVED = {"fused": "Remove it: train.compile now decides how the network is computed."}
# Every run has recorded all of these, and nobody types them all.
_ALWAYS_RECORDED = {
    name for name in KEYS if name.startswith(("priority.", "ddp.", "ray.", "watchdog.", "wandb."))
}


def is_recorded(file: dict[str, Any]) -> bool:
    return file.keys() >= _ALWAYS_RECORDED


def as_it_ran(file: dict[str, Any]) -> dict[str, Any]:
    """A run's `config.yaml` repeats that run, wherever it has been copied to."""
    return BEFORE_THEY_WERE_KEYS | file if is_recorded(file) else file


def in_full(recorded: dict[str, Any]) -> dict[str, Any]:
    """With what younger keys amounted to in that run, as YAML reads them, and none that is gone."""
    defaults = {
        name: list(key.default) if isinstance(key.default, tuple) else key.default
        for name, key in KEYS.items()
        if key.default != AUTO
    }
    kept = {name: value for name, value in recorded.items() if name not in REMOVED}
    return defaults | BEFORE_THEY_WERE_KEYS | kept
