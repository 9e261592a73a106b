"""The replay: its memory, the cost of its operations, and the pause for a checkpoint."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from benchmarks.timing import Figure, rates
from benchmarks.workloads import PONG, WALKER
from frugalzero.learning.learner import Learner
from frugalzero.replay.frames import frame_bytes
from frugalzero.replay.synthetic import episode, filled_replay
from frugalzero.roles import messages as m
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.setup import Setup
from frugalzero.roles.storage import Phase, Storage
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import Config
from frugalzero.settings.sections import for_learner

ATARI = {"agent_name": "atari_agent", "device": "cpu"}
LIFE = 100  # transitions in an episode; each also stores its first frame
NEW_BETWEEN_CHECKPOINTS = 1800  # 10 transitions a second, the paper's pace on its GPUs


def _fill(config: Config, replay: ReplayServer, transitions: int) -> None:
    shipment = episode(config, PONG, LIFE, np.random.default_rng(0))
    while replay.count < transitions:
        replay.add(shipment)


def _memory(setup: Setup) -> Figure:
    transitions = setup.config.capacity
    _fill(setup.config, ReplayServer(setup), 1)  # loads the kernels
    before = psutil.Process().memory_info().rss
    replay = ReplayServer(setup)
    _fill(setup.config, replay, transitions)
    grown = psutil.Process().memory_info().rss - before
    ratio = grown / (transitions * frame_bytes(PONG))
    return Figure(f"replay_over_frames_{transitions}", ratio, "<= 1.15", f"{grown / 1e9:.2f} GB")


def _pause(setup: Setup) -> Figure:
    replay, trainer, pauses = ReplayServer(setup), m.Name("trainer"), []
    storage, learner = Storage(setup, replay), Learner(for_learner(setup.config), PONG, "cpu")
    storage.request(trainer)
    storage.finish(trainer, m.Trained(learner.acting.weights(), learner.reanalyzing.weights()), 0)
    for to_come in (3, 2, 1, 0):
        _fill(setup.config, replay, replay.capacity - to_come * NEW_BETWEEN_CHECKPOINTS)
        storage.phase, began = Phase.STOPPING, time.perf_counter()
        storage.request(trainer)
        storage.finish(trainer, m.Saved(learner.acting.weights(), learner.state()), 0)
        pauses.append(time.perf_counter() - began)
    pause, period = median(pauses[1:]), setup.config.train.save_ckpt_seconds
    detail = f"{pause:.2f} s every {period:.0f} s; writing all frames takes {pauses[0]:.0f} s"
    return Figure("checkpoint_pause", pause / (pause + period), "< 0.02", detail)


def atari() -> Iterator[Figure]:
    for measure, transitions in ((_memory, 10_000), (_memory, 100_000), (_pause, 100_000)):
        config = resolve(ATARI | {"data.total_transitions": transitions}, PONG)
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as fresh,
        ):
            yield fresh.submit(
                measure, Setup(config, PONG, "{}", Path(folder), time.time())
            ).result()


def _operations(size: int) -> list[Callable[[], object]]:
    replay = filled_replay(resolve({"data.total_transitions": size}, WALKER), WALKER, size)
    rng = np.random.default_rng(0)
    return [
        lambda: replay.sample(256),
        lambda: replay.update_priorities(rng.integers(size, size=256), rng.random(256)),
        lambda: replay.claim_oldest(256),
    ]


def growth() -> Iterator[Figure]:
    pairs = zip(_operations(100_000), _operations(1_000_000), strict=True)
    for name, pair in zip(("sample", "priorities", "oldest"), pairs, strict=True):
        small, large = rates(*pair)
        detail = f"{1e6 / large:.0f} us at 1,000,000 and {1e6 / small:.0f} at 100,000, for 256"
        yield Figure(f"replay_growth_{name}", small / large, "about 1.2; linear is 10", detail)
