"""The fast path beside the plain one: one update and one search, from the same weights."""

from dataclasses import replace

import numpy as np
import torch

from frugalzero.errors import RunFailed
from frugalzero.learning.capture import WARM_UP
from frugalzero.learning.learner import Learner
from frugalzero.model.network import Weights
from frugalzero.replay.pool import FramePool
from frugalzero.replay.records import Batch, Reader, split
from frugalzero.replay.synthetic import filled_replay, observations, with_small_replay
from frugalzero.search.planner import training_planner
from frugalzero.settings.schema import Config
from frugalzero.settings.speed import plain
from frugalzero.spec import Array, Spec

# Each is a share of the plain result's size, a few times what bfloat16 makes it.
TOLERATED = {"losses": 0.01, "gradient": 0.6, "step's length": 0.15, "search values": 0.2}
_TRANSITIONS = 200
_ROOTS = 32
_WINDOWS_ON_A_CPU = 16


def compare(config: Config, spec: Spec) -> int:
    """Raises if the paths differ. Returns the bytes of a GPU that both left free."""
    for name, share in differences(config, spec).items():
        if not share <= TOLERATED[name]:
            raise RunFailed(f"it differs from the plain path by {share:.0%} in the {name}")
    return 0 if config.device == "cpu" else torch.cuda.mem_get_info()[0]


def differences(config: Config, spec: Spec) -> dict[str, float]:
    """By the names in `TOLERATED`."""
    size = config.train.batch_size // config.ddp.ranks
    if config.device == "cpu" and not config.train.compile:  # no kernel is made for this size
        size = min(size, _WINDOWS_ON_A_CPU)
    config = replace(
        with_small_replay(config, _TRANSITIONS),
        env=replace(config.env, base_seed=0),  # so that all seeds of a sweep take one path
        # Heads that start at zero give the same loss and values whatever comes before them.
        model=replace(config.model, init_zero=False),
        train=replace(config.train, batch_size=size, training_steps=1000),
    )
    expected, found = _results(plain(config), spec, 0), _results(config, spec, 2 * _TRANSITIONS)
    return {
        name: float(np.linalg.norm(found[name] - expected[name]) / np.linalg.norm(expected[name]))
        for name in TOLERATED
    }


def _results(config: Config, spec: Spec, pool_rows: int) -> dict[str, Array]:
    learner = Learner(config, spec, config.device)
    pool = FramePool("trial", spec, pool_rows * spec.has("image"), config.device)
    other, batch = _batches(config, spec, pool.reader)
    other, batch = (each._replace(frames=pool.gather(each.frames)) for each in (other, batch))
    before = learner.state() | {"updates": np.array(config.online_updates // 2)}
    # So that a graph is replayed, on another batch and at another rate than it was captured with.
    for _ in range(WARM_UP + 1 if config.train.compile else 0):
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
        "step's length": np.array(
            np.linalg.norm(joined(after, "online") - joined(before, "online"))
        ),
        "search values": plan.targets.value,
    }


def _batches(config: Config, spec: Spec, reader: Reader | None) -> list[Batch]:
    replay = filled_replay(config, spec, _TRANSITIONS)
    return split(replay.sample(2 * config.train.batch_size, 0, reader), 2)
