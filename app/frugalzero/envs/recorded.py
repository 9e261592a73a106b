"""`env.spec`: the environments that a dataset records, for training and for evaluation."""

import json
from collections.abc import Mapping
from typing import Any

from gymnasium.envs.registration import EnvSpec

from frugalzero.errors import Refused
from frugalzero.settings.schema import EnvSettings

# They change nothing that an agent meets, and some would write files or open windows.
_ONLOOKERS = {
    *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
    *("PassiveEnvChecker", "OrderEnforcing", "DataCollector"),
}


def as_settings(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """From a Minari dataset's metadata."""
    if not metadata.get("env_spec"):
        return {}
    sides = {"training": "env_spec", "evaluation": "eval_env_spec"}
    specs = {side: _essence(metadata[key]) for side, key in sides.items() if metadata.get(key)}
    return {"env.env": "Gym", "env.game": specs["training"]["id"], "env.spec": json.dumps(specs)}


def _essence(text: str) -> dict[str, Any]:
    spec = json.loads(text)
    wrappers = spec.get("additional_wrappers", ())
    return {
        **{name: spec.get(name) for name in ("id", "entry_point", "max_episode_steps")},
        "kwargs": {name: value for name, value in spec["kwargs"].items() if name != "render_mode"},
        "additional_wrappers": [each for each in wrappers if each["name"] not in _ONLOOKERS],
    }


def recorded(settings: EnvSettings, training: bool) -> EnvSpec | None:
    """None where another environment has been named in its place."""
    if settings.factory or settings.env != "Gym" or not settings.spec:
        return None
    try:
        specs = json.loads(settings.spec)
        if specs["training"]["id"] != settings.game.rpartition(":")[2]:
            return None
        side = "training" if training or "evaluation" not in specs else "evaluation"
        return EnvSpec.from_json(json.dumps(specs[side]))
    except (ValueError, LookupError, TypeError) as error:
        raise Refused(f"env.spec is not as a dataset leaves it ({error!r}). Use null.") from None


def entry_points(settings: EnvSettings) -> list[str]:
    """All that making them would call."""
    specs = filter(None, (recorded(settings, training) for training in (True, False)))
    called: list[object] = []
    for spec in specs:
        called += [spec.entry_point, *(each.entry_point for each in spec.additional_wrappers)]
    return list(dict.fromkeys(map(str, called)))
