"""Refuse settings that cannot hold together, with these spaces, or on this machine."""

import re
from collections.abc import Callable

from frugalzero.errors import Refused
from frugalzero.host.hardware import Gpus
from frugalzero.settings.schema import MOST_BINS, Config
from frugalzero.spec import Spec


def check(config: Config, spec: Spec, gpus: Callable[[], Gpus]) -> None:
    _check_budget(config)
    _check_model(config, spec)
    _check_play(config, spec)
    _check_hardware(config, gpus)


def _require(holds: object, message: str) -> None:
    if not holds:
        raise Refused(message)


def _check_budget(config: Config) -> None:
    data, train, ranks = config.data, config.train, config.ddp.ranks
    _require(
        config.earning_transitions >= 2,
        f"data.total_transitions={data.total_transitions} must be at least 2, or data.dataset "
        "must name a log to learn from.",
    )
    logged = config.earning_transitions - data.total_transitions
    _require(
        train.start_transitions < config.earning_transitions,
        f"train.start_transitions={train.start_transitions} must be below "
        f"data.total_transitions={data.total_transitions}"
        f"{f' and {logged} logged ones together' * bool(logged)}. Lower it, or set it to auto.",
    )
    _require(
        not data.save_as_dataset or 0 < data.total_transitions <= data.buffer_size,
        "data.save_as_dataset=true writes the replay, so data.total_transitions must be above 0 "
        f"and at most data.buffer_size={data.buffer_size}.",
    )
    # Below this, every stored transition could have lost a frame of its stack to overwriting.
    least = 2 * config.actors.data_worker * data.num_envs * (config.env.n_stack + 1)
    for name, size in (
        ("buffer_size", data.buffer_size),
        ("top_transitions", data.top_transitions),
    ):
        _require(
            size is None or size >= min(least, config.earning_transitions),
            f"data.{name}={size} is too small for this many environments. Use {least} or more.",
        )
    _require(
        ranks == 1 or not config.ray.single_process,
        "ray.single_process=true has one rank. Set ddp.world_size=1 and ddp.training_size=1.",
    )
    _require(
        train.batch_size % ranks == 0,
        f"train.batch_size={train.batch_size} must be a multiple of the {ranks} trainer ranks.",
    )
    _require(
        config.ddp.address is None or re.fullmatch(r"[\w.-]+(:\d{1,5})?", config.ddp.address),
        f"ddp.address={config.ddp.address} must have the form host or host:port.",
    )


def _check_model(config: Config, spec: Spec) -> None:
    model, network = config.model, config.family
    kinds: list[str] = [part.kind for part in spec.parts]
    needed = {"compact": kinds, "state": ["vector"], "pixel": ["image"]}[network]
    _require(
        kinds == needed,
        f"agent_name={config.agent_name} reads one {needed[0]}, but {config.env.game} gives "
        f"{' and '.join(kinds)}. Change env.image_based, or use agent_name=compact_agent.",
    )
    _require(
        config.train.batch_size > config.ddp.ranks or not (model.use_bn or network == "pixel"),
        "train.batch_size must give each rank 2 or more, for batch norm.",
    )
    _require(
        not model.patches or (network == "compact" and not config.encoder.factory),
        "model.patches=true is the own encoder of agent_name=compact_agent, which this run "
        "replaces. Use model.patches=auto.",
    )
    _require(
        model.standardise_grids or not model.patches,
        "model.patches=true needs model.standardise_grids=true.",
    )
    _require(
        network == "compact" or not model.end_flag,
        "model.end_flag=true needs agent_name=compact_agent.",
    )
    reads_a_vector = network == "compact" and spec.has("vector")
    _require(
        reads_a_vector or not model.periodic,
        "model.periodic=true needs agent_name=compact_agent and a vector observation.",
    )
    _require(
        reads_a_vector or model.patches or not model.decoder,
        "model.decoder=true needs agent_name=compact_agent, and a vector observation or "
        "model.patches=true.",
    )
    _require(
        not model.twin_values
        or (network == "compact" and model.raw_means and not model.value_support.range),
        "model.twin_values=true needs agent_name=compact_agent, model.raw_means=true and "
        "model.value_support.range=null.",
    )
    for name, support in (("reward", model.reward_support), ("value", model.value_support)):
        span = support.range[1] - support.range[0] if support.range and support.transformed else 0
        _require(
            span <= MOST_BINS * support.scale,
            f"model.{name}_support.range and model.{name}_support.scale={support.scale:g} give "
            f"over {MOST_BINS:,} points. Narrow the range, or raise the scale.",
        )
        _require(
            support.range is None or (support.range[0] < support.range[1] and support.size > 1),
            f"model.{name}_support.range must be [low, high], at least one step apart.",
        )
    if network == "pixel":
        sizes = "model.projection_layers and model.projection_head_layers must end in one size."
        _require(model.projection_layers[1] == model.projection_head_layers[1], sizes)
    elif model.projector:
        _require(model.proj_shape == model.pred_shape, "model.pred_shape must equal proj_shape.")
    if not spec.discrete:
        sampled = config.mcts.num_sampled_actions
        _require(
            sampled == model.policy_action_num + model.random_action_num,
            f"mcts.num_sampled_actions={sampled} must equal model.policy_action_num + "
            "model.random_action_num. Set those that should follow to auto.",
        )
        _require(
            sampled >= config.mcts.num_top_actions,
            f"mcts.num_top_actions={config.mcts.num_top_actions} must be at most "
            f"mcts.num_sampled_actions={sampled}. Set one of them to auto.",
        )


def _check_play(config: Config, spec: Spec) -> None:
    model = config.model
    _require(
        config.train.warm_up == "random" or config.eval.baseline,
        "train.warm_up=baseline needs your controller, as eval.baseline=file.py:function.",
    )
    _require(
        spec.players == 2 or not config.eval.opponent,
        f"eval.opponent is for a game of two players, and {config.env.game} has one.",
    )
    if spec.players == 2:
        _require(
            config.env.n_stack == 1 and not model.memory,
            "In a game of perfect information, the mover's observation is the whole state. Use "
            "env.n_stack=1 and model.memory=false.",
        )
        _require(
            model.end_flag and not (model.value_prefix or model.bonus_head),
            "A game needs model.end_flag=true, model.value_prefix=false and "
            "model.bonus_head=false.",
        )


def _check_hardware(config: Config, gpus: Callable[[], Gpus]) -> None:
    device = re.fullmatch(r"cpu|cuda(?::(\d+))?", config.device)
    if device is None:
        raise Refused(f"device={config.device} is not known. Use auto, cpu, cuda or cuda:N.")
    on_gpu, ranks = config.device != "cpu", config.ddp.ranks
    if on_gpu and config.ray.address and not config.ray.single_process:
        _require(
            gpus().free >= ranks,
            f"device={config.device} needs {ranks} GPU(s), one for each trainer rank, and the "
            f"cluster has {gpus().free} free of {gpus().total}. Use device=cpu or fewer ranks.",
        )
        _require(
            config.ddp.training_size > 1 or gpus().on_one_machine >= ranks,
            f"ddp.world_size={ranks} keeps its ranks on one node, but no node has so many GPUs. "
            f"Use ddp.training_size={ranks} in its place.",
        )
    elif on_gpu:
        needed = int(device[1] or 0) + ranks
        _require(
            gpus().total >= needed,
            f"device={config.device} needs {needed} GPU(s) here, one for each trainer rank, and "
            f"torch sees {gpus().total}. Use device=cpu or fewer ranks.",
        )
