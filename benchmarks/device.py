"""What the `atari` update and its reanalysis ask of a GPU, counted without one.

The roles' own code runs on torch's `meta` device, which has shapes and no numbers.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.timing import Figure, rates
from benchmarks.workloads import PONG
from frugalzero.learning.learner import Learner
from frugalzero.replay.buffer import Replay
from frugalzero.replay.pool import FramePool
from frugalzero.replay.synthetic import episode, filled_replay
from frugalzero.search.planner import make_planner
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import Config
from frugalzero.settings.sections import for_learner

aten = torch.ops.aten
TRANSITIONS, UPDATES = 100_000, 10


class Counter(TorchDispatchMode):
    """Bytes that go to the `meta` device, operations there, and each time that the host waits."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes = self.operations = self.waits = 0

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kind, kwargs = function.overloadpacket, kwargs or {}
        if kind in (aten.to, aten.item):  # inference mode leaves these whole
            with self:
                return function.decompose(*args, **kwargs)
        if kind is aten._to_copy:
            source, target = args[0], kwargs.get("device", args[0].device)
            if source.is_cpu and target.type == "meta":
                self.bytes += source.nbytes
            elif source.is_meta and target.type == "cpu":
                self.waits += 1
                return torch.zeros(source.shape, dtype=source.dtype)
        elif kind is aten.copy_ and args[0].is_meta and args[1].is_cpu:
            self.bytes += args[1].nbytes
        elif kind is aten._local_scalar_dense and args[0].is_meta:
            self.waits += 1
            return 1
        self.operations += not function.is_view
        if kind in (aten._fused_sgd_, aten._fused_adam_, aten._fused_adamw_):
            return None  # they work in place, and have no kernel for this device
        return function(*args, **kwargs)


def counts() -> Iterator[Figure]:
    """With a full replay whose frames the pool has, and one new transition for each update."""
    config = resolve({"agent_name": "atari_agent", "device": "cpu"}, PONG)
    config = replace(config, train=replace(config.train, compile=False, precision="float32"))
    replay, size = filled_replay(config, PONG, TRANSITIONS), config.train.batch_size
    pool = FramePool("trainer", PONG, 2 * TRANSITIONS, "meta")
    for _ in range(TRANSITIONS // 1000):
        replay.claim_oldest(1000, pool.reader)
    learner, planner = (
        Learner(for_learner(config), PONG, "meta"),
        make_planner(config, PONG, "meta"),
    )
    rng = np.random.default_rng(0)

    def update(reader: Any) -> Counter:
        with Counter() as counter:
            for _ in range(UPDATES):
                replay.add(episode(config, PONG, 1, rng))
                batch = replay.sample(size, 0, reader)
                learner.update(batch._replace(frames=pool.gather(batch.frames)))
        return counter

    streamed, pooled = update(None), update(pool.reader)
    detail = f"streamed: {streamed.bytes / UPDATES / 1e6:.0f}"
    yield Figure("update_mb_to_device", pooled.bytes / UPDATES / 1e6, "<= 1", detail)
    detail = f"among {pooled.operations // UPDATES:,} operations before compiling"
    yield Figure("update_host_syncs", pooled.waits / UPDATES, "0", detail)
    yield _sampling(config, replay, size, pool)

    with Counter() as counter:
        roots = replay.claim_oldest(size, pool.reader)
        planner.plan(pool.gather(roots.stacks), roots.legal, rng, explore=True)
    yield Figure("search_mb_to_device", counter.bytes / 1e6, "", f"for {size} roots")
    detail = "the roots, 6 waves and the reward scale"
    yield Figure("search_host_syncs", counter.waits, "8", detail)


def _sampling(config: Config, replay: Replay, size: int, pool: FramePool) -> Figure:
    shipment = episode(config, PONG, 1, np.random.default_rng(0))

    def sample(reader: Any) -> None:
        replay.add(shipment)
        replay.sample(size, 0, reader)

    pooled, streamed = rates(lambda: sample(pool.reader), lambda: sample(None))
    return Figure("batch_sample_ms", 1000 / pooled, "<= 3", f"streamed: {1000 / streamed:.0f}")
