"""How many workers a run starts, and what it keeps in memory."""

import math
from collections.abc import Callable
from itertools import pairwise

from frugalzero.errors import Refused
from frugalzero.host import hardware
from frugalzero.host.hardware import Gpus
from frugalzero.replay.frames import frame_bytes
from frugalzero.roles.setup import MOST_AT_ONCE, Setup, pooled_spec, target_bytes
from frugalzero.settings.schema import Config
from frugalzero.spec import Spec

BYTES_IN_A_PROCESS = 300_000_000
_BYTES_IN_AN_ENV, _BYTES_IN_AN_ENV_PROCESS = 5000, 20_000_000
_REANALYZERS_ON_A_GPU = 2  # processes take turns on a card, and each has a pool of frames there
_GPU_BYTES_IN_A_WORKER = 1_500_000_000
_POOLED_SHARE_ON_A_CPU = 1 / 8  # where a pool is a second copy in the same memory


def reanalyzers(config: Config, gpus: Callable[[], Gpus] = hardware.own_gpus) -> int:
    """More than the hardware can serve would only take memory; the searches are the same."""
    if not config.reanalyze.enabled:
        return 0
    if config.ray.single_process:
        return 1
    asked = config.actors.batch_worker
    if config.device != "cpu":
        cards = config.ddp.ranks if ":" in config.device else gpus().free
        asked = min(asked, _REANALYZERS_ON_A_GPU * cards)
    return asked if config.ray.address else min(asked, max(2, hardware.cores()))


def pool_rows(setup: Setup, free: int) -> int:
    """The frames that each reader keeps on its device. `free`: a GPU's bytes beside the trainer."""
    config, each = setup.config, frame_bytes(pooled_spec(setup.config, setup.spec))
    if not setup.spec.has("image"):
        return 0  # the row numbers would be as large as the observations
    if config.device == "cpu":
        fits = (
            _readers(setup) * config.capacity * each <= _POOLED_SHARE_ON_A_CPU * hardware.memory()
        )
        return 2 * config.capacity if fits and config.data.storage == "memory" else 0
    workers = 0 if config.ray.single_process else setup.reanalyzers + config.actors.data_worker + 1
    free -= math.ceil(workers / config.ddp.ranks) * _GPU_BYTES_IN_A_WORKER
    rows = int(0.8 * free) // (math.ceil(_readers(setup) / config.ddp.ranks) * each)
    # Episodes' first frames lie above the capacity, and most batches name one.
    return min(rows, 2 * config.capacity) if rows > 1.05 * config.capacity else 0


def _readers(setup: Setup) -> int:
    config = setup.config
    return 1 if config.ray.single_process else config.ddp.ranks + setup.reanalyzers


def pooled_bytes(setup: Setup) -> int:
    """Of all pools. A CPU gives memory only to the rows in use."""
    on_cpu = setup.config.device == "cpu"
    rows = min(setup.pool_rows, setup.config.capacity) if on_cpu else setup.pool_rows
    return _readers(setup) * rows * frame_bytes(pooled_spec(setup.config, setup.spec))


def replay_bytes(config: Config, spec: Spec) -> int:
    frames = frame_bytes(spec) if config.data.storage == "memory" else 0
    return config.capacity * (frames + target_bytes(config, spec))


def processes(config: Config) -> int:
    """On the driver's machine."""
    if config.ray.single_process:
        return 1
    if config.ray.address:
        return 4
    return 4 + config.ddp.ranks + config.actors.data_worker + reanalyzers(config)


def check_memory(config: Config, spec: Spec) -> None:
    replay, count, memory = replay_bytes(config, spec), processes(config), hardware.memory()
    if replay + count * BYTES_IN_A_PROCESS > memory:
        raise Refused(
            f"The replay needs {replay / 1e9:.1f} GB and {count} processes about "
            f"{count * BYTES_IN_A_PROCESS / 1e9:.1f} GB, but there are {memory / 1e9:.1f} GB. "
            "Use data.storage=disk, a lower data.buffer_size or fewer actors.data_worker."
        )
    latent, widths, sizes = _shapes(config, spec)
    model, data = config.model, config.data
    weights = sum(before * after for before, after in pairwise(widths))
    weights += 4 * model.lstm_hidden_size**2 * model.value_prefix
    # With the gradient, the momentum and the target's copy.
    _require_room("The network", 16 * weights, f"{sizes}, model.lstm_hidden_size")

    rows = config.train.batch_size * (config.rl.unroll_steps + 1) // config.ddp.ranks
    each = frame_bytes(spec) + 4 * (latent + sum(widths) + model.value_support.size)
    _require_room("An update", rows * each, f"train.batch_size, rl.unroll_steps, {sizes}")

    reanalyzed = min(config.train.mini_batch_size, config.capacity // 8) * config.reanalyze.enabled
    check_search_memory(config, spec, max(data.num_envs, reanalyzed))

    here = 1 if config.ray.address else config.actors.data_worker
    each = _BYTES_IN_AN_ENV_PROCESS if data.env_processes else _BYTES_IN_AN_ENV
    size = here * data.num_envs * each
    _require_room("The environments", size, "data.num_envs, actors.data_worker")


def check_search_memory(config: Config, spec: Spec, roots_in_training: int = 0) -> None:
    evaluated = min(config.eval.n_episodes, MOST_AT_ONCE) * config.mcts.eval_factor
    nodes = max(roots_in_training, evaluated) * config.mcts.num_simulations
    keys = "mcts.num_simulations, mcts.eval_factor, data.num_envs, train.mini_batch_size"
    _require_room("A search", nodes * (2 * _shapes(config, spec)[0] + 64), keys)


def _shapes(config: Config, spec: Spec) -> tuple[int, list[int], str]:
    """A latent's size, the widths of some layers in a row, and the keys that set them."""
    model = config.model
    if config.family == "pixel":
        _, height, width = spec.parts[0].shape
        latent = model.num_channels * max(1, height * width // (256 if model.down_sample else 1))
        widths = [model.num_channels * 3] * 2 * (model.num_blocks + 1)  # a kernel is 3 by 3
        return latent, widths, "model.num_channels, model.num_blocks"
    latent = model.hidden_shape
    widths = [model.rep_net_shape, latent, *[model.dyn_shape, latent] * (model.num_blocks + 1)]
    keys = "model.hidden_shape, model.*_shape, model.num_blocks"
    return latent, [*widths, *model.val_net_shape], keys


def _require_room(what: str, least: int, keys: str) -> None:
    """Sizes within their limits can still multiply beyond any machine."""
    if least > (memory := hardware.memory()):
        raise Refused(
            f"{what} would take at least {least / 1e9:,.0f} GB, but there are "
            f"{memory / 1e9:.1f} GB. Lower one of {keys}."
        )
