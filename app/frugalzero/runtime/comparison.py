"""The path of a run beside a plainer one: one update and one search, from the same weights."""

import os
import tempfile
from dataclasses import replace
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import numpy as np
import torch
from torch import distributed
from torch.multiprocessing.spawn import ProcessRaisedException, spawn

from frugalzero.errors import RunFailed
from frugalzero.learning.learner import Learner
from frugalzero.model.network import Weights
from frugalzero.replay.pool import FramePool
from frugalzero.replay.records import split
from frugalzero.replay.synthetic import filled_replay, observations, with_small_replay
from frugalzero.roles.setup import pooled_spec
from frugalzero.runtime.compute import computing
from frugalzero.search.planner import training_planner
from frugalzero.settings.schema import Config
from frugalzero.settings.sections import for_learner
from frugalzero.spec import Array, Spec

# Each is a share of the plainer result's size. For bfloat16, a few times what it makes it.
# It moves one layer's gradient by up to all its length, so layers are compared in float32 alone.
TOLERATED = {
    "bfloat16": {"losses": 0.01, "gradient": 0.6, "step": 0.15, "search values": 0.2},
    "float32": {
        "losses": 0.001,
        "gradient": 0.05,
        "layer": 0.1,
        "step": 0.05,
        "search values": 0.05,
    },
}
_NEGLIGIBLE = 1e-3  # of the whole gradient's length; a bias before a norm gets only rounding
_TRANSITIONS = 200
_ROOTS = 32
_WINDOWS_ON_A_CPU = 16


def compare(config: Config, spec: Spec) -> int:
    """Raises if the paths differ. Returns the bytes of a GPU that they left free."""
    size = config.train.batch_size // config.ddp.ranks
    few = min(size, _WINDOWS_ON_A_CPU)
    if config.device != "cpu":  # or a fault in the GPU's eager kernels would pass for the truth
        eager = _for_a_trial(config.plain, few)
        _require_alike(
            _results(eager, spec), _results(replace(eager, device="cpu"), spec), "float32", "a CPU"
        )
    elif not config.train.compile:  # no kernel is made for this size
        size = few
    trial = _for_a_trial(config, size)
    if config.ddp.ranks == 1:
        return _beside_plain(trial, spec, None)
    return _on_ranks(trial, spec)


def _for_a_trial(config: Config, batch_size: int) -> Config:
    return replace(
        with_small_replay(config, _TRANSITIONS),
        env=replace(config.env, base_seed=0),  # so that all seeds of a sweep take one path
        # Heads that start at zero give the same loss and values whatever comes before them.
        model=replace(config.model, init_zero=False),
        train=replace(config.train, batch_size=batch_size, training_steps=1000),
    )


def _beside_plain(config: Config, spec: Spec, rank: int | None) -> int:
    expected = _results(config.plain, spec, rank)
    found = _results(config, spec, rank, pooled=True)
    _require_alike(found, expected, config.train.precision, "the plain path")
    return 0 if config.device == "cpu" else torch.cuda.mem_get_info()[0]


def _on_ranks(config: Config, spec: Spec) -> int:
    """As many as this machine has GPUs for, or two on a CPU. They meet on loopback."""
    first = int(config.device.partition(":")[2] or 0)
    on_cpu = config.device == "cpu"
    count = 2 if on_cpu else min(config.ddp.ranks, torch.cuda.device_count() - first)
    configs = [
        config if on_cpu else replace(config, device=f"cuda:{first + n}") for n in range(count)
    ]
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        try:
            spawn(_rank, (configs, spec, Path(folder), results), count)
        except ProcessRaisedException as error:
            cause = str(error).strip().rpartition("\n")[2].partition(": ")[2]
            raise RunFailed(f"on {count} ranks, {cause}") from None
    return min(int(results.get()) for _ in configs)


def _rank(
    rank: int, configs: list[Config], spec: Spec, folder: Path, results: "SimpleQueue[int]"
) -> None:
    config = configs[rank]
    os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
    with computing(config.threads, config.device):
        backend = "gloo" if config.device == "cpu" else "nccl"
        meeting = f"file://{folder / 'ranks'}"
        distributed.init_process_group(backend, meeting, rank=rank, world_size=len(configs))
        results.put(_beside_plain(config, spec, rank))
        distributed.destroy_process_group()


def _require_alike(
    found: dict[str, Array], expected: dict[str, Array], precision: str, other: str
) -> None:
    for name, share in differences(found, expected).items():
        if not share <= TOLERATED[precision].get(name.partition(":")[0], np.inf):
            what = name.replace("layer:", "gradient of")
            raise RunFailed(f"it differs from {other} by {share:.0%} in the {what}")


def differences(found: dict[str, Array], expected: dict[str, Array]) -> dict[str, float]:
    """A small layer's wrong gradient would not show in the whole, so each is compared too."""
    least = _NEGLIGIBLE * np.linalg.norm(expected["gradient"])
    return {
        name: float(
            np.linalg.norm(found[name] - due)
            / (np.linalg.norm(due) + least * name.startswith("layer"))
        )
        for name, due in expected.items()
    }


def _results(
    config: Config, spec: Spec, rank: int | None = None, pooled: bool = False
) -> dict[str, Array]:
    learner = Learner(for_learner(config), spec, config.device, rank)
    rows = 2 * _TRANSITIONS * (pooled and spec.has("image"))
    pool = FramePool("trial", pooled_spec(config, spec), rows, config.device)
    replay = filled_replay(config, spec, _TRANSITIONS)
    for _ in range(rank or 0):
        replay.sample(1)  # each rank has windows of its own
    drawn = split(replay.sample(2 * config.train.batch_size, 0, pool.reader), 2)
    other, batch = (each._replace(frames=pool.gather(each.frames)) for each in drawn)
    before = learner.state() | {"updates": np.array(config.online_updates // 2)}
    if config.train.compile:  # so that the build meets another batch than it was made with
        learner.update(other)
    learner.restore(before)
    values = learner.update(batch).metrics.tolist()
    metrics = dict(zip(learner.metric_names, values, strict=True))
    del metrics["loss/gradient_norm"]
    after = learner.state()

    names = [name for name, _ in learner.network.named_parameters()]

    def joined(state: Weights, kind: str) -> Array:
        return np.concatenate([state[f"{kind}.{name}"] for name in names], axis=None)

    rng = np.random.default_rng(0)
    stacks = observations(spec, (_ROOTS, config.env.n_stack), rng)
    plan = training_planner(config, spec, config.device).plan(stacks, None, rng, explore=True)
    return {
        "losses": np.array([metrics[name] for name in metrics if name.startswith("loss/")]),
        "gradient": joined(after, "momentum"),  # which was zero
        **{f"layer: {name}": after[f"momentum.{name}"] for name in names},
        "step": np.array(np.linalg.norm(joined(after, "online") - joined(before, "online"))),
        "search values": plan.targets.value,
    }
