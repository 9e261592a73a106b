"""From the values that were given to a whole `Config`: defaults, then each `auto`."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from frugalzero.errors import Refused
from frugalzero.host import hardware
from frugalzero.host.hardware import Gpus
from frugalzero.settings.checks import check
from frugalzero.settings.families import FAMILIES
from frugalzero.settings.hiding import with_hidden
from frugalzero.settings.recipes import has_few_dimensions, is_spatial, recipe
from frugalzero.settings.schema import (
    AUTO,
    KEYS,
    PARTS,
    Config,
    EnvSettings,
    ReanalyzeSettings,
    assemble,
)
from frugalzero.spec import Spec

HARDWARE_KEYS = ("device", "threads", "train.precision", "train.compile")
ENDLESS_EPISODE_CAP = 27_000  # Atari's, which is half an hour of play
_PRODUCTS_FOR_A_GPU = 500_000_000  # below it, a core's update takes about as long as a GPU's search
_UPDATES_FOR_AN_EVALUATED_STEP = 6  # keeps evaluation under a tenth of the time
_UPDATES_THAT_REPAY_A_BUILD = 5000
_FRAME_SKIPS = {"Gym": 1, "DMC": 2, "Atari": 4}


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: key.default for name, key in KEYS.items()}
    family = given.get("agent_name", values["agent_name"])
    values |= FAMILIES[family].defaults | dict(given)
    for name in (f"{group}.factory" for group in ("env", *PARTS)):
        values[name] = values[name] and _absolute_factory(name, values[name])
    if values["env.factory"]:
        values["env.game"] = given.get("env.game", AUTO)
        _fill(values, {"env.game": Path(values["env.factory"].rpartition(":")[0]).stem})
    _fill(values, {"env.game": "CartPole-v1", "env.n_skip": _FRAME_SKIPS[values["env.env"]]})
    folder = values["env.import_path"]
    if folder == AUTO:
        folder = "." if ":" in values["env.game"] else None
    values["env.import_path"] = folder
    for name in ("env.import_path", "train.load_model_path"):  # workers may be in other folders
        values[name] = values[name] and str(Path(values[name]).absolute())
    return with_hidden(values)


def _absolute_factory(name: str, factory: str) -> str:
    file, _, function = factory.rpartition(":")
    if not (file and function):
        raise Refused(f"{name}={factory} must have the form file.py:function.")
    return f"{Path(file).expanduser().absolute()}:{function}"


def env_settings(given: Mapping[str, Any]) -> EnvSettings:
    """Enough to make the environment, whose spaces then decide the rest."""
    return assemble(EnvSettings, with_defaults(given) | {"env.n_stack": 1}, "env.")


def resolve(
    given: Mapping[str, Any],
    spec: Spec,
    episode_limit: int | None = None,
    gpus: Callable[[], Gpus] = hardware.own_gpus,
) -> Config:
    """`gpus` is called only for a run that may use one."""
    values = with_defaults(given)
    spatial, offline = is_spatial(spec), values["data.total_transitions"] == 0
    ours = not (values["encoder.factory"] or values["network.factory"])
    _fill(values, {"model.patches": spatial and ours and values["agent_name"] == "compact_agent"})
    own = recipe(spec, offline, _ranks(values), values["model.patches"])
    if values["agent_name"] == "compact_agent":
        values |= {name: value for name, value in own.items() if name not in given}
    _fill(values, own)
    atari = values["env.env"] == "Atari"
    family = FAMILIES[values["agent_name"]]
    for support in ("model.reward_support", "model.value_support"):
        is_familys = f"{support}.range" in family.defaults.keys() - given.keys()
        transformed = values["agent_name"] == "atari_agent" if is_familys else atari
        _fill(values, {f"{support}.transformed": transformed})
    warm_up = family.warm_up
    if values["env.env"] != "Gym" or not (spec.discrete or spatial):
        warm_up = max(warm_up, 2000 if atari else 1000)
    experience = values["data.total_transitions"] + values["data.logged_transitions"]
    _fill(
        values,
        {
            "env.n_stack": 4 if spec.has("image") else 1,
            "rl.curiosity": 0.15 if _suits_curiosity(values) else 0.0,
            "train.start_transitions": min(warm_up, experience // 2),
            "model.value_prefix": spec.has("image") and not values["network.factory"],
            "eval.max_episode_steps": episode_limit
            or values["env.max_episode_steps"]
            or ENDLESS_EPISODE_CAP,
        },
    )
    longer = spec.discrete and (spatial or values["model.value_prefix"])
    _fill(values, {"rl.unroll_steps": 5 if longer else 3})
    light = spatial or offline
    own_model = values["agent_name"] == "compact_agent" and not values["network.factory"]
    _fill(values, {"model.end_flag": own_model and not light and values["env.env"] == "Gym"})
    # Without reanalysis, nothing would correct a search value that is too high.
    corrected = assemble(ReanalyzeSettings, values, "reanalyze.").enabled
    optimistic = has_few_dimensions(spec) and not light and corrected
    _fill(values, {"train.value_target": "optimistic" if optimistic else "td"})
    _fill_search(values, spec, light)
    _fill_hardware(values, spec, gpus)
    draft = assemble(Config, values)
    _fill(values, {"train.eval_interval": _eval_interval(draft, episode_limit)})
    _fill(values, {"train.compile": _repays_a_build(draft)})
    config = assemble(Config, values)
    check(config, spec, gpus)
    return config


def _fill(values: dict[str, Any], choices: Mapping[str, Any]) -> None:
    values.update({name: choice for name, choice in choices.items() if values[name] == AUTO})


def _ranks(values: dict[str, Any]) -> int:
    return int(values["ddp.world_size"] * values["ddp.training_size"])


def _suits_curiosity(values: dict[str, Any]) -> bool:
    """A bonus might not fit in a given range."""
    ranges = (values[f"model.{head}_support.range"] for head in ("reward", "value"))
    follows_the_data = values["model.reward_scale"] == "running" and not any(ranges)
    return bool(follows_the_data and values["train.consistency_coeff"])


def _eval_interval(config: Config, episode_limit: int | None) -> int:
    interval = config.total_updates // 10
    if config.env.env == "Gym" and config.train.stop_score is None and episode_limit:
        sparing = _UPDATES_FOR_AN_EVALUATED_STEP * episode_limit
        interval = max(interval, min(sparing, config.total_updates // 3))
    return max(100, interval)


def _repays_a_build(config: Config) -> bool:
    """A run that may stop at a score is taken to need a quarter of its updates."""
    updates = config.total_updates // (1 if config.train.stop_score is None else 4)
    return config.mode in ("train", "check") and updates >= _UPDATES_THAT_REPAY_A_BUILD


def _fill_search(values: dict[str, Any], spec: Spec, light: bool) -> None:
    paper = values["agent_name"] != "compact_agent"
    if spec.discrete:
        if paper:
            top, simulations = (2, 4) if spec.action_size < 4 else (4, 16)
            top = 8 if spec.action_size >= 16 else top
        else:
            top = 4 if spec.action_size < 8 else 8
            simulations = 2 * top if light else 16
        _fill(values, {"mcts.num_top_actions": top, "mcts.num_simulations": simulations})

    # The candidates of a continuous search: what was given decides the rest.
    names = ("mcts.num_sampled_actions", "model.policy_action_num", "model.random_action_num")
    sampled, near, wide = (values[name] for name in names)
    usual_near, usual_wide = (4, 12) if paper else (2, 6) if light else (8, 8)
    if sampled == AUTO:
        sampled = (usual_near if near == AUTO else near) + (usual_wide if wide == AUTO else wide)
        if AUTO in (near, wide) and values["mcts.num_top_actions"] != AUTO:
            sampled = max(sampled, values["mcts.num_top_actions"])
    if near == AUTO:
        share = sampled * usual_near // (usual_near + usual_wide)
        near = max(1, share if wide == AUTO else sampled - wide)
    _fill(values, dict(zip(names, (sampled, near, max(0, sampled - near)), strict=True)))
    _fill(
        values,
        {"mcts.num_top_actions": sampled, "mcts.num_simulations": 16 if paper or light else 32},
    )


def _fill_hardware(values: dict[str, Any], spec: Spec, gpus: Callable[[], Gpus]) -> None:
    # The compact network's products on vectors are too small to share out.
    paper = values["agent_name"] != "compact_agent"
    large = paper or spec.has("image")
    if values["device"] == AUTO:
        gains = large or _products(values, spec) > _PRODUCTS_FOR_A_GPU
        values["device"] = "cuda:0" if gains and gpus().total else "cpu"
    on_gpu = values["device"] != "cpu"
    trainer_cores = hardware.cores() // 2  # the rest are for the workers, or for other runs
    halve = gpus().bfloat16 if on_gpu else paper and hardware.native_bfloat16("cpu")
    _fill(
        values,
        {
            "threads": min(16, max(1, trainer_cores // _ranks(values)))
            if large and not on_gpu
            else 1,
            "train.precision": "bfloat16" if halve else "float32",
        },
    )


def _products(values: dict[str, Any], spec: Spec) -> int:
    """Roughly the multiplications in the compact network's pass over a batch."""
    widths = [values[f"model.{part}_shape"] for part in ("rep_net", "dyn")]
    heads = [width for head in ("rew", "val", "pi") for width in values[f"model.{head}_net_shape"]]
    each = values["model.hidden_shape"] * (2 * sum(widths) + sum(heads))
    each += widths[0] * values["env.n_stack"] * sum(math.prod(part.shape) for part in spec.parts)
    return int(values["train.batch_size"] * (values["rl.unroll_steps"] + 1) * each)
