"""The paper-size Atari update and search, on a GPU if there is one.

`PYTHONPATH=app python -m benchmarks.paper_atari` needs only torch, NumPy and Numba.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Figure, rates
from benchmarks.update import EAGER, updating
from benchmarks.workloads import PONG
from frugalzero.replay.synthetic import observations
from frugalzero.runtime.compute import computing
from frugalzero.search.planner import training_planner
from frugalzero.settings.resolve import resolve

PAPER = {"agent_name": "atari_agent"}


def measure() -> Iterator[Figure]:
    config, rng = resolve(PAPER, PONG), np.random.default_rng(0)
    planner = training_planner(config, PONG, config.device)
    stacks = observations(PONG, (256, 4), rng)
    (plans,) = rates(lambda: planner.plan(stacks, None, rng, explore=True), repeats=3)
    yield Figure("paper_atari_searches_per_second", 256 * plans, "", config.device)
    for name, values in (("paper_atari", PAPER), ("paper_atari_eager", PAPER | EAGER)):
        if name == "paper_atari" or resolve(values, PONG) != config:
            update = updating(values, PONG)
            # Reading a result makes the clock wait for the device.
            (updates,) = rates(lambda update=update: update().metrics.cpu(), repeats=3)
            yield Figure(f"{name}_updates_per_second", updates, "", config.device)


if __name__ == "__main__":
    with computing(1, resolve(PAPER, PONG).device):
        for figure in measure():
            print(f"{figure.name}: {figure.value:.4g} on {figure.detail}")
