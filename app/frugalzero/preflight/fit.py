"""Whether new settings fit what was stored under old ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from frugalzero.envs.codec import Codec
from frugalzero.errors import Refused
from frugalzero.settings.given import Given, overlay
from frugalzero.settings.resolve import HARDWARE_KEYS
from frugalzero.settings.schema import AUTO, Config, flatten
from frugalzero.settings.sections import for_network
from frugalzero.store import agent_file

# These steer how the model is used, and leave its weights as they are.
_FREE = ("model.min_std", "model.init_zero", "model.policy_action_num", "model.random_action_num")


def over_stored(stored: dict[str, Any], given: Given) -> dict[str, Any]:
    """An `auto` keeps what it was resolved to, except where that depends on the machine."""
    changes = {k: value for k, value in given.values.items() if value != AUTO or k in HARDWARE_KEYS}
    if "eval.n_episodes" in changes:
        changes = {"eval.extra_steps": 0} | changes
    return overlay(stored, changes)


def check_unchanged(
    config: Config, stored: dict[str, Any], fixed: tuple[str, ...], source: Path
) -> None:
    """`fixed` holds keys, and groups with their final dot."""
    groups = tuple(name for name in fixed if name.endswith("."))
    for name, value in flatten(config).items():
        is_fixed = name in fixed or (name.startswith(groups) and name not in _FREE)
        if is_fixed and value != (before := stored.get(name, value)):
            raise Refused(
                f"{name}={value} does not fit {source}, which was made with "
                f"{name}={before}. Leave it as it was."
            )


def check_spaces(codec: Codec, stored: str, source: Path) -> None:
    old = Codec.from_json(stored)
    difference = codec.difference(old)
    if not difference and codec.leaves != old.leaves:
        difference = _order(codec), _order(old)
    if difference:
        raise Refused(
            f"The environment's spaces are not those of {source}: it has {difference[0]}, where "
            f"that has {difference[1]}. Check env.game, env.factory and env.kwargs."
        )


def _order(codec: Codec) -> str:
    return f"the order {', '.join(leaf.label for leaf in codec.leaves)}"


@contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except Refused as error:
        raise Refused(f"train.load_model_path: {error}") from None


def with_its_layout(values: dict[str, Any]) -> dict[str, Any]:
    """A run that starts from an agent has its bins, widths, encoder and heads by default."""
    with _starting():
        stored = agent_file.read(values["train.load_model_path"]).settings
    names = ["model.patches", "model.end_flag", "model.decoder", "model.standardise_grids"]
    names += ["model.raw_means", "model.bonus_head", "model.memory", "env.factored_actions"]
    names += ["model.twin_values", "model.act_embed_shape", "model.hidden_shape"]
    names += [f"model.{part}_shape" for part in ("rep_net", "dyn", "rew_net", "val_net", "pi_net")]
    for head in ("reward", "value"):
        names += [f"model.{head}_support.transformed", f"model.{head}_support.bins"]
    return values | {name: stored[name] for name in names if values.get(name, AUTO) == AUTO}


def check_starting_weights(config: Config, codec: Codec, path: str) -> None:
    from frugalzero.model.network import Network  # torch, which the driver otherwise does without

    with _starting():
        stored = agent_file.read(path)
        check_spaces(codec, stored.spaces, stored.path)
        ours, theirs = (
            {name: array.shape for name, array in weights.items()}
            for weights in (Network(for_network(config), codec.spec).weights(), stored.weights)
        )
        if ours != theirs:
            fixed = ("agent_name", "model.", "env.n_stack")
            check_unchanged(config, stored.settings, fixed, stored.path)
