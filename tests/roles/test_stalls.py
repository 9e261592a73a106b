from contextlib import closing

import numpy as np
import pytest
from support import set_up
from updates import workload

from frugalzero.model.network import Network
from frugalzero.roles.data_worker import DataWorker
from frugalzero.roles.messages import Collect
from frugalzero.roles.stalls import Stalls
from frugalzero.settings.sections import for_network

STEPS = np.arange(100)


def exploring(reward, value, level, starts=STEPS == 0):
    """The steps in which one environment is told to explore. The discount is 0.99."""
    config, spec, _ = workload("compact")
    network = Network(for_network(config), spec)
    network.value_support.centre.fill_(level)
    stalls, row = Stalls(network, 1), np.array([0])
    steps = zip(
        *(each[:, None] for each in np.broadcast_arrays(starts, reward, value)), strict=True
    )
    return [n for n, step in enumerate(steps) if stalls.found(row, *step)[0]]


@pytest.mark.parametrize(("reward", "value", "level"), [(0, 5, 40), (0, 150, 40), (-1, -90, -60)])
def test_an_agent_that_stays_where_it_earns_little_explores_in_bursts(reward, value, level):
    assert exploring(reward, value, level) == [*range(30, 50), *range(80, 100)]


LEFT_ALONE = {
    "holding the goal": (1, 100, 40),
    "staying alive, with values a little too high": (1, 105, 105),
    "nearing a reward": (0, 0.99 ** (100 - STEPS), 0.5),
    "nearing the end of its costs": (-1, -100 * (1 - 0.99 ** (100 - STEPS)), -40),
    "rewards that vary": (0.01 * np.sin(STEPS), 5, 40),
    "before any reward": (0, 0, 0),
}


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_other_agents_are_left_alone(name):
    assert not exploring(*LEFT_ALONE[name])


def test_each_episode_gets_its_own_patience():
    assert not exploring(0, 5, 40, starts=STEPS % 25 == 0)


def test_a_worker_that_is_brought_back_in_a_stall_ends_its_burst_on_time(tmp_path):
    task = {"env__factory": None, "env__game": "MountainCar-v0", "data__num_envs": 1}
    setup = set_up(tmp_path, reanalyzers=0, train__training_steps=10**6, **task)

    def off_plan(worker, collected, steps, games):
        """Late enough for no random action. The values are far above the lasting reward of -1."""
        worker.planner.network.curiosity.zero_()
        result = worker.step(Collect(steps, collected, 5000, None, games))
        return result.shipment.action != result.shipment.targets.chosen, result.games

    with closing(DataWorker(setup, 0, "cpu", lambda: None)) as worker:
        early, games = off_plan(worker, 0, 40, {})
        unbroken, _ = off_plan(worker, 40, 30, None)
    with closing(DataWorker(setup, 0, "cpu", lambda: None)) as worker:
        resumed, _ = off_plan(worker, 40, 30, games)
    assert not early[:30].any() and unbroken[:10].any() and not unbroken[12:].any()
    assert resumed.tolist() == unbroken.tolist()
