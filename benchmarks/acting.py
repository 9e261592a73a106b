"""Collection: in real time, and on a simulator that is already batched."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import runs
from benchmarks.timing import Figure, rates
from frugalzero.preflight.decision import decide
from frugalzero.roles.data_worker import DataWorker
from frugalzero.roles.messages import Collect
from frugalzero.roles.setup import Setup
from frugalzero.settings.loading import read_settings

PLANTS = Path(__file__).with_name("plants.py")
HERTZ, TRANSITIONS, DEADLINE = 50, 7000, 0.01


def real_time() -> Iterator[Figure]:
    """A whole run under Ray, whose updates are compiled, and that makes a checkpoint a minute."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "delays.npy")
        plant = [f"env.factory={PLANTS}:ClockedPendulum", f"env.kwargs.hertz={HERTZ}"]
        plant += [f"env.kwargs.delays={file}", f"data.total_transitions={TRANSITIONS}"]
        brief = ["train.eval_n_episode=0", "eval.n_episodes=1", "train.save_ckpt_seconds=60"]
        runs.run(*plant, *brief, "env.real_time=true", "wandb.mode=disabled")
        delays = np.load(file)
    median, slowest = 1000 * np.percentile(delays, [50, 100])
    detail = f"of {len(delays):,} at {HERTZ} Hz; median {median:.1f} ms, slowest {slowest:.1f} ms"
    yield Figure(
        "actions_within_10_ms_percent", 100 * (delays <= DEADLINE).mean(), ">= 99.9", detail
    )


def _collecting(factory: str, copies: int):
    given = [f"env.factory={PLANTS}:{factory}", f"env.kwargs.copies={copies}"]
    with ExitStack() as cleanup:
        config, _, found, *_ = decide(read_settings(None, given), None, cleanup, print)
    worker = DataWorker(Setup(config, found.codec.spec, "", Path(), 0), 0, "cpu", lambda: None)
    grant = Collect(256, 0, 0, None, None)
    worker.step(replace(grant, games={}))
    return lambda: worker.step(grant)


def batched() -> Iterator[Figure]:
    for factory in ("cartpoles", "Points"):
        few, many = (256 * rate for rate in rates(*(_collecting(factory, n) for n in (4, 256))))
        detail = f"{1e6 / many:.0f} and {1e6 / few:.0f} µs a transition"
        yield Figure(f"cost_of_256_over_4_{factory.lower()}", few / many, "<= 0.2", detail)
