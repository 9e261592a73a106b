"""From the values that were given to a whole `Config`: a recipe, and then the sizes."""

import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from frugalzero.errors import Refused
from frugalzero.host import hardware
from frugalzero.host.hardware import Gpus
from frugalzero.settings import recipes
from frugalzero.settings.checks import check
from frugalzero.settings.hiding import with_hidden
from frugalzero.settings.schema import (
    AUTO,
    KEYS,
    NETWORK_MODULES,
    PARTS,
    Config,
    EnvSettings,
    assemble,
)
from frugalzero.spec import Spec

HARDWARE_KEYS = ("device", "threads", "train.precision", "train.compile")
FINAL_EPISODES = 10
ENDLESS_EPISODE_CAP = 27_000  # Atari's, which is half an hour of play
_PRODUCTS_FOR_A_GPU = 500_000_000  # below it, a core's update takes about as long as a GPU's search
_UPDATES_FOR_AN_EVALUATED_STEP = 6  # keeps evaluation under a tenth of the time
_UPDATES_THAT_REPAY_A_BUILD = 5000
_UPDATES_FOR_AN_EXTRA_STEP = 2  # of a cheap environment: a twentieth of their time
_STEPS_WITH_A_VALUE_PREFIX = 5
_FRAME_SKIPS = {"Gym": 1, "DMC": 2, "Atari": 4}


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """All that is known before the environment is. Our own recipes are not."""
    name = recipes.named(given) if KEYS.keys() - given.keys() else None
    return _over(recipes.option("recipe", name) if name else {}, given)


def _over(recipe: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: key.default for name, key in KEYS.items()} | dict(recipe)
    values |= {name: x for name, x in given.items() if x != AUTO or not KEYS[name].by_recipe}
    for name in (*(f"{group}.factory" for group in ("env", *PARTS)), "eval.baseline"):
        values[name] = values[name] and _absolute_factory(name, values[name])
    if values["env.factory"]:
        values["env.game"] = given.get("env.game", AUTO)
        _fill(values, {"env.game": Path(values["env.factory"].rpartition(":")[0]).stem})
    _fill(values, {"env.game": "CartPole-v1", "env.n_skip": _FRAME_SKIPS[values["env.env"]]})
    folder = values["env.import_path"]
    if folder == AUTO:
        folder = "." if ":" in values["env.game"] else None
    values["env.import_path"] = folder
    values["env.instances"] = values["env.instances"] or (1 if values["env.real_time"] else None)
    # Workers may be in other folders.
    for name in ("env.import_path", "train.load_model_path", "eval.opponent"):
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
    replaced: Collection[str] | None = None,
    cheap: bool = False,
) -> Config:
    """`gpus` is called only for a run that may use one.

    `replaced`: the modules that `network.factory` brings; by default all. `cheap`: the
    environment's steps take next to no time.
    """
    if replaced is None:
        replaced = NETWORK_MODULES if given.get("network.factory") else ()
    values = _with_its_recipe(given, spec, replaced)
    experience = values["data.total_transitions"] + values["data.logged_transitions"]
    cap = episode_limit or values["env.max_episode_steps"] or ENDLESS_EPISODE_CAP
    warm_up = min(_warm_up(values, spec), experience // 2)
    _fill(values, {"train.start_transitions": warm_up, "eval.max_episode_steps": cap})
    _fill_search(values, spec, spec.spatial or values["data.total_transitions"] == 0)
    _fill_hardware(values, spec, gpus)
    draft = assemble(Config, values)
    extra = _extra_steps(draft, cheap) if values["eval.n_episodes"] == AUTO else 0
    _fill(values, {"eval.n_episodes": FINAL_EPISODES, "eval.extra_steps": extra})
    _fill(values, {"train.eval_interval": _eval_interval(draft, episode_limit)})
    _fill(values, {"train.compile": _repays_a_build(draft)})
    config = assemble(Config, values)
    check(config, spec, gpus)
    return config


def _with_its_recipe(
    given: Mapping[str, Any], spec: Spec, replaced: Collection[str]
) -> dict[str, Any]:
    early = with_defaults(given)
    own_encoder = early["encoder.factory"] or "representation" in replaced
    compact = early["agent_name"] == "compact_agent"
    _fill(early, {"model.patches": spec.spatial and compact and not own_encoder})
    name = recipes.named(given) or recipes.fitting(spec, early["data.total_transitions"] == 0)
    recipe = recipes.option("recipe", name)
    for addition in recipes.additions(spec, early["agent_name"], early["model.patches"]):
        recipe = recipe | recipes.option("recipe/with", addition)
    chosen = _over(recipe, given) | {"model.patches": early["model.patches"]}
    recipe = recipe | recipes.excluded(chosen, spec, replaced)
    if any(
        given.get(f"model.value_support.{name}") not in (None, AUTO) for name in ("range", "bins")
    ):
        recipe["model.twin_values"] = False
    if spec.discrete and _over(recipe, given)["model.value_prefix"]:
        recipe["rl.unroll_steps"] = _STEPS_WITH_A_VALUE_PREFIX
    values = _over(recipe, given)
    _fill(values, {"model.bonus_head": values["rl.curiosity"] > 0})
    _fill(values, {"recipe": name, "model.patches": early["model.patches"]})
    for support in ("model.reward_support", "model.value_support"):
        if f"{support}.range" in given:  # the recipe's `transformed` tells of its own range
            values[f"{support}.transformed"] = given.get(f"{support}.transformed", AUTO)
        else:
            _fill(values, {f"{support}.transformed": recipe.get(f"{support}.transformed", AUTO)})
        _fill(values, {f"{support}.transformed": values["env.env"] == "Atari"})
    return values


def _warm_up(values: dict[str, Any], spec: Spec) -> int:
    if values["agent_name"] != "compact_agent" or values["env.env"] == "Atari":
        return 2000
    return 400 if values["env.env"] == "Gym" and (spec.discrete or spec.spatial) else 1000


def _fill(values: dict[str, Any], choices: Mapping[str, Any]) -> None:
    values.update({name: choice for name, choice in choices.items() if values[name] == AUTO})


def _ranks(values: dict[str, Any]) -> int:
    return int(values["ddp.world_size"] * values["ddp.training_size"])


def _eval_interval(config: Config, episode_limit: int | None) -> int:
    interval = config.total_updates // 10
    if config.env.env == "Gym" and config.train.stop_score is None and episode_limit:
        sparing = _UPDATES_FOR_AN_EVALUATED_STEP * episode_limit
        interval = max(interval, min(sparing, config.total_updates // 3))
    return max(100, interval)


def _extra_steps(config: Config, cheap: bool) -> int:
    """By counts and not by the clock, so that a run repeats. Each is also played at random."""
    if config.train.stop_score is not None:  # it may end at any time
        return 0
    if cheap:
        return config.total_updates // config.mcts.eval_factor // _UPDATES_FOR_AN_EXTRA_STEP
    players = 2 + bool(config.eval.baseline)
    return 0 if config.env.instances else config.data.total_transitions // (20 * players)


def _repays_a_build(config: Config) -> bool:
    """A run that may stop at a score is taken to need a quarter of its updates."""
    if config.family == "pixel" and config.device == "cpu":
        return False  # no heartbeat can leave during a compiled update, and these take long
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
