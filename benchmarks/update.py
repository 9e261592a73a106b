"""Updates a second, beside plain eager float32 and beside the core's best matrix product."""

from collections.abc import Callable, Iterator
from functools import partial
from timeit import repeat
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import Figure, rates
from benchmarks.workloads import CARTPOLE, PONG, SMALL_PONG, WALKER, WALKER_PIXELS, preset
from frugalzero.learning.capture import WARM_UP
from frugalzero.learning.learner import Learner
from frugalzero.replay.pool import FramePool
from frugalzero.replay.synthetic import filled_replay
from frugalzero.settings.resolve import resolve
from frugalzero.spec import Spec

EAGER = {"fused": False, "train.compile": False, "train.precision": "float32"}
PRESETS = {
    "dmc_state": WALKER,
    "atari_cpu": SMALL_PONG,
    "dmc_state_cpu": WALKER,
    "cartpole": CARTPOLE,
}
TARGETED = ("dmc_state", "atari_cpu")


def updating(values: dict[str, Any], spec: Spec) -> Callable[[], object]:
    config = resolve(values | {"data.buffer_size": 1000}, spec)
    replay, learner = filled_replay(config, spec), Learner(config, spec, config.device)
    if config.device == "cpu":
        return partial(learner.update, replay.sample(config.train.batch_size))
    pool = FramePool("trainer", spec, 2000, config.device)

    def update() -> object:
        batch = replay.sample(config.train.batch_size, 0, pool.reader)
        return learner.update(batch._replace(frames=pool.gather(batch.frames)))

    for _ in range(WARM_UP + 1):
        update()
    return update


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


def by_rank() -> Iterator[Figure]:
    """What one of several ranks computes, without the exchange of gradients."""
    sizes = (256, 64, 8)
    values = preset("dmc_state") | {"device": "cpu"}
    updates = (updating(values | {"train.batch_size": size}, WALKER) for size in sizes)
    for size, rate in zip(sizes, rates(*updates, repeats=3), strict=True):
        yield Figure(f"dmc_state_update_ms_batch_{size}", 1000 / rate)


def paper_pixels() -> Iterator[Figure]:
    """The faster of two updates, since each takes many seconds."""
    for name, spec in (("atari", PONG), ("dmc_image", WALKER_PIXELS)):
        update = updating(preset(name) | {"device": "cpu"}, spec)
        yield Figure(f"seconds_an_update_{name}", min(repeat(update, number=1, repeat=2)))
