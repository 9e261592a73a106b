"""The named sets of defaults in `config/`: which recipe a run takes, and where it gives way."""

import functools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from frugalzero.settings import text
from frugalzero.settings.schema import AUTO, NETWORK_MODULES, Config
from frugalzero.settings.values import typed
from frugalzero.spec import Spec

CONFIG_FOLDER = Path(__file__).parents[1] / "config"


@functools.cache
def option(group: str, name: str) -> dict[str, Any]:
    """Such as `recipe/atari` or `algorithm/muzero`, with all that it builds on."""
    from frugalzero.settings.composing import compose  # a loaded agent does without Hydra

    tree = compose(None, [CONFIG_FOLDER], {group: name}, text.read)
    return {key: typed(key, value) for key, value in text.flat(tree).items()}


def named(given: Mapping[str, Any]) -> str | None:
    """The recipe that is known before the environment is."""
    if given.get("recipe") not in (None, AUTO):
        return str(given["recipe"])
    agent = given.get("agent_name", "compact_agent")
    return None if agent == "compact_agent" else agent.removesuffix("_agent")


def fitting(spec: Spec, offline: bool) -> str:
    if spec.players == 2 and not offline:
        return "games"
    if offline:
        return "offline_images_discrete" if spec.spatial and spec.discrete else "offline"
    return "discrete" if spec.discrete else "continuous"


def additions(spec: Spec, agent_name: str, patches: bool) -> list[str]:
    """To our own recipes: for the way in which images are read, and for many readings."""
    if agent_name != "compact_agent":
        return []
    added = ["patches" if patches else "pixels"] if spec.has("image") else []
    return added + ["width"] * (spec.readings > option("recipe", "base")["model.hidden_shape"])


def described(config: Config, spec: Spec) -> str:
    added = " and ".join(additions(spec, config.agent_name, config.model.patches))
    return f"{config.recipe}{f', with {added}' if added else ''}"


def excluded(values: Mapping[str, Any], spec: Spec, replaced: Collection[str]) -> dict[str, Any]:
    """What stands in for a recipe's choice where other settings rule that out.

    `replaced`: the modules that the user's network brings.
    """
    instead: dict[str, Any] = {}
    if not values["train.consistency_coeff"]:
        instead["rl.curiosity"] = 0.0  # nothing else keeps the latents of two states apart
    if values["env.env"] != "Gym" or {*replaced} == {*NETWORK_MODULES}:
        instead["model.end_flag"] = False
    if spec.players == 2:  # the same head tells who moves
        instead |= {"model.end_flag": True, "model.value_prefix": False, "env.n_stack": 1}
    decodes = spec.observed_size or values["model.patches"]
    if not decodes or values["agent_name"] != "compact_agent" or {*replaced} == {*NETWORK_MODULES}:
        instead["model.decoder"] = False
    if (
        "value" in replaced
        or values["agent_name"] != "compact_agent"
        or not values["model.raw_means"]
    ):
        instead["model.twin_values"] = False
    if "reward" in replaced:
        instead["model.value_prefix"] = False
    return instead
