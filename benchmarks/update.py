"""Updates a second, beside plain eager float32 and beside the core's best matrix product."""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from timeit import repeat, timeit
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import Figure, rates
from benchmarks.workloads import CARTPOLE, PONG, SMALL_PONG, WALKER, WALKER_PIXELS, preset
from frugalzero.learning.learner import Learner
from frugalzero.model.memory import with_memory
from frugalzero.replay.pool import FramePool
from frugalzero.replay.records import Batch
from frugalzero.replay.synthetic import filled_replay, observations
from frugalzero.roles.setup import pooled_spec
from frugalzero.search.planner import training_planner
from frugalzero.settings.resolve import resolve
from frugalzero.settings.sections import for_learner
from frugalzero.spec import Spec

EAGER = {"train.compile": False, "train.precision": "float32"}
PRESETS = {
    "dmc_state": WALKER,
    "atari_cpu": SMALL_PONG,
    "dmc_state_cpu": WALKER,
    "cartpole": CARTPOLE,
}
TARGETED = ("dmc_state", "atari_cpu")
EXAMPLES = Path(__file__).parents[1] / "examples" / "parts"
PARTS = {"encoder": "encoder.py:Fourier", "loss": "loss.py:InverseModel"}


def updating(values: dict[str, Any], spec: Spec) -> Callable[[], object]:
    config = resolve(values | {"data.buffer_size": 1000}, spec)
    replay, learner = filled_replay(config, spec), Learner(for_learner(config), spec, config.device)
    rows = 2000 * (config.device != "cpu" or spec.has("image"))
    pool = FramePool("trainer", pooled_spec(config, spec), rows, config.device)

    def sampled() -> Batch:
        batch = replay.sample(config.train.batch_size, 0, pool.reader)
        return batch._replace(frames=pool.gather(batch.frames))

    learner.update(batch := sampled())  # which compiles
    if config.device == "cpu":
        return partial(learner.update, batch)
    return lambda: learner.update(sampled())


def _products() -> list[Callable[[], object]]:
    """1536 x 256 x 256, in each way that torch and NumPy offer."""
    left, right = torch.randn(1536, 256), torch.randn(256, 256)
    halves = left.bfloat16(), right.bfloat16()
    products = [partial(torch.mm, left, right), partial(torch.mm, *halves)]
    products.append(partial(left.numpy().dot, right.numpy()))
    if torch.backends.mkldnn.is_available():
        products.append(partial(torch.nn.functional.linear, left.to_mkldnn(), right.to_mkldnn()))
    return products


def beside_eager() -> Iterator[Figure]:
    products = _products()
    _, best = max(zip(rates(*products, repeats=3), range(len(products)), strict=True))
    ratios = {}
    for name, spec in PRESETS.items():
        values = preset(name) | {"device": "cpu"}
        ours, eager = updating(values, spec), updating(values | EAGER, spec)
        with FlopCounterMode(display=False) as counter:
            eager()
        tuned, plain, product = rates(ours, eager, products[best])
        peak = product * 2 * 1536 * 256 * 256 / 1e9
        ratios[name], gflops = tuned / plain, tuned * counter.get_total_flops() / 1e9
        yield Figure(f"updates_per_second_{name}", tuned, "", f"eager float32: {plain:.3g}")
        target = ">= 0.5 without bfloat16" if name in TARGETED else ""
        detail = f"{gflops:.0f} of {peak:.0f} GFLOP/s"
        yield Figure(f"update_share_of_peak_{name}", gflops / peak, target, detail)
    lowest = min(ratios[name] for name in TARGETED)
    yield Figure("update_vs_eager", lowest, ">= 2", f"the lower of {' and '.join(TARGETED)}")


def with_parts() -> Iterator[Figure]:
    """The time of a `dmc_state_cpu` update with each example, over the built-in agent's."""
    values = preset("dmc_state_cpu") | {"device": "cpu"}
    parts = ({f"{kind}.factory": str(EXAMPLES / name)} for kind, name in PARTS.items())
    built_in, *others = rates(*(updating(values | part, WALKER) for part in ({}, *parts)))
    for kind, rate in zip(PARTS, others, strict=True):
        yield Figure(f"update_cost_with_own_{kind}", built_in / rate, "<= 1.2")


def by_kind() -> Iterator[Figure]:
    """Eager updates with the defaults: with a memory, and by the number of an action's factors."""
    specs = CARTPOLE, with_memory(CARTPOLE), WALKER, with_memory(WALKER)
    plain, remembering, large, large_remembering = rates(*(updating(EAGER, x) for x in specs))
    yield Figure("update_cost_with_memory_4_numbers", plain / remembering, "<= 2")
    yield Figure("update_cost_with_memory_24_numbers", large / large_remembering, "<= 2")
    counts = (4, 8, 32)
    specs = (Spec(CARTPOLE.parts, False, count, (5,) * count) for count in counts)
    for count, rate in zip(counts, rates(*(updating(EAGER, x) for x in specs)), strict=True):
        yield Figure(f"update_ms_with_{count}_factors_of_5", 1000 / rate)


def cold_build() -> Iterator[Figure]:
    """Of `dmc_state_cpu`'s update and search, with an empty cache and then with a full one."""
    values = preset("dmc_state_cpu") | {"device": "cpu"}
    config, rng = resolve(values, WALKER), np.random.default_rng(0)
    stacks = observations(WALKER, (4, config.env.n_stack), rng)
    works = (
        lambda: updating(values, WALKER),
        lambda: training_planner(config, WALKER, "cpu").plan(stacks, None, rng, explore=True),
    )
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, XDG_CACHE_HOME=cache):
        for name, target in (("cold", "<= 60"), ("warm", "")):
            update, search = (timeit(work, number=1) for work in works)
            detail = f"update {update:.0f}, search {search:.0f}"
            yield Figure(f"seconds_to_build_{name}", update + search, target, detail)


def by_rank() -> Iterator[Figure]:
    """What one of several ranks computes, eagerly, without the exchange of gradients."""
    sizes = (256, 64, 8)
    values = preset("dmc_state") | {"device": "cpu", "train.compile": False}
    updates = (updating(values | {"train.batch_size": size}, WALKER) for size in sizes)
    for size, rate in zip(sizes, rates(*updates, repeats=3), strict=True):
        yield Figure(f"dmc_state_update_ms_batch_{size}", 1000 / rate)


def paper_pixels() -> Iterator[Figure]:
    """The faster of two eager updates, since each takes many seconds."""
    for name, spec in (("atari", PONG), ("dmc_image", WALKER_PIXELS)):
        update = updating(preset(name) | {"device": "cpu", "train.compile": False}, spec)
        yield Figure(f"seconds_an_update_{name}", min(repeat(update, number=1, repeat=2)))
