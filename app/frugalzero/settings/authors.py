"""The one converter for experiment files that were written for the authors' EfficientZero V2."""

from typing import Any

from frugalzero.errors import Refused
from frugalzero.settings.schema import AUTO
from frugalzero.settings.values import Bare, argument, shown

KEY_ALIASES = {"model.prjection_head_layers": "model.projection_head_layers"}
AGENT_ALIASES = {"state_agent": "dmc_state_agent"}
# Their supports name an environment, which says whether the range is given after h.
SUPPORT_KINDS = {
    f"model.{head}_support.env": f"model.{head}_support.transformed" for head in ("reward", "value")
}
_TRANSFORMED = {"atari": True, "dmc": False, "gym": False}

ANY = object()

# Their keys that do nothing here, each with the value that it may have. Another value than the
# released one asks for a variant that we lack.
IGNORED: dict[str, Any] = {
    "debug": ANY,
    "hydra": ANY,
    "root_dir": ANY,
    "rl.td_lambda": ANY,
    "train.change_temperature": ANY,
    "train.decorrelation_coeff": ANY,
    "train.off_diag_coeff": ANY,
    "train.IQL_weight": ANY,
    "mcts.language": ANY,
    "mcts.vis": ANY,
    "model.GAE_max_steps": ANY,
    "model.value_ensumble": ANY,
    "log.log_smos": ANY,
    "eval.model_path_new": ANY,
    "eval.compare_value": ANY,
    "eval.analysis_value": ANY,
    "train.periodic_reset": False,
    "train.value_reanalyze": False,
    "train.path_consistency": False,
    "train.use_decorrelation": False,
    "train.value_policy_detach": False,
    "train.optimal_Q": False,
    "train.use_IQL": False,
    "train.v_num": 1,
    "train.reanalyze_ratio": 1,
    "mcts.use_mppi": False,
    "mcts.use_gumbel": True,
    "mcts.mpc_horizon": 1,
    "model.noisy_net": False,
    "model.state_norm": False,
    "model.use_p_norm": False,
    "model.action_embedding": True,
    "model.value_target": "bootstrapped",
    "model.policy_loss_type": "reanalyze",
    "model.block_type": "resnet",
    "model.dynamic_type": None,
    "model.policy_distribution": "squashed_gaussian",
    "model.random_type": "std",
    "model.reward_support.type": "support",
    "model.value_support.type": "support",
}
_FEWEST_IN_THEIR_FILES = 8  # of these keys; each released file has 33


def converted(given: dict[str, Any], is_file: bool = True) -> tuple[dict[str, Any], list[str]]:
    """The values, by dotted key and as typed, in our keys; and those that do nothing here."""
    values: dict[str, Any] = {}
    ignored = []
    for name, value in given.items():
        if name in IGNORED or name.startswith("hydra."):
            ignored.append(name if name in IGNORED else "hydra")
        elif name in SUPPORT_KINDS:
            if shown(value).lower() not in _TRANSFORMED:
                raise Refused(f"{name}={shown(value)} must be one of Atari, DMC, Gym.")
            values[SUPPORT_KINDS[name]] = _TRANSFORMED[value.lower()]
        else:
            is_alias = name == "agent_name" and shown(value) in AGENT_ALIASES
            values[KEY_ALIASES.get(name, name)] = AGENT_ALIASES[value] if is_alias else value
    theirs = is_file and len({*ignored}) >= _FEWEST_IN_THEIR_FILES
    for name in ignored:
        _check_ignored(name, given.get(name), theirs)
    return _as_they_read(values) if theirs else values, [*dict.fromkeys(ignored)]


def _check_ignored(name: str, value: Any, theirs: bool) -> None:
    released = IGNORED[name]
    if released is ANY:
        if not theirs and name != "hydra":  # a sweep over it would be a false ablation
            raise Refused(
                f"{name} does nothing in FrugalZero, and only the authors' files may have it. "
                "Remove it."
            )
    elif (None if value in (None, "None") else argument(name, Bare(value))) != released:
        raise Refused(
            f"{name}={shown(value)} asks for a variant that FrugalZero lacks. "
            f"Set it to {released}, or remove it."
        )


def _as_they_read(values: dict[str, Any]) -> dict[str, Any]:
    """Their code sizes Atari's search by the game, whatever the file says."""
    family_is_atari = values.get("agent_name") == "atari_agent"
    if values.get("env.env", "Atari" if family_is_atari else None) != "Atari":
        return values
    derived = {"mcts.num_top_actions": AUTO}
    if family_is_atari and values.get("mcts.num_simulations") == "16":
        derived["mcts.num_simulations"] = AUTO  # still 16, but 4 in a game of under 4 actions
    return values | derived
