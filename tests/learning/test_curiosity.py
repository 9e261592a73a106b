import numpy as np
import pytest
import torch
from support import DISCRETE, configure, counted

from frugalzero.learning.curiosity import random_share, share_of_range, with_bonus
from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.settings.sections import for_replay


def bonus_for(misses, terminated=False):
    """Of windows that start at each of four steps, by how far each first step is missed."""
    config = configure(rl__unroll_steps=1, rl__td_steps=3)
    replay = Replay(for_replay(config), DISCRETE)
    replay.add(counted([1] * 4, terminated=terminated))
    batch = replay.sample(200)
    consistency = np.float32(misses)[None, batch.ids] ** 2 - 1
    given = (map_arrays(torch.from_numpy, each) for each in (batch, consistency))
    curious = map_arrays(torch.Tensor.numpy, with_bonus(*given, 0.5, config.rl, shared=False))
    bonus = (curious.reward - batch.reward)[:, 0]
    assert (curious.td_return - batch.td_return)[:, 0] == pytest.approx(3 * bonus, abs=1e-5)
    return bonus, batch.ids


def test_the_bonus_favours_larger_misses_and_has_a_mean_of_zero():
    bonus, starts = bonus_for([0.1, 0.2, 0.4, 0.3])
    assert np.argsort([bonus[starts == step][0] for step in range(4)]).tolist() == [0, 1, 3, 2]
    assert bonus.mean() == pytest.approx(0, abs=1e-5)


def test_a_termination_neither_earns_a_bonus_nor_changes_that_of_others():
    bonus, _ = bonus_for([0.2, 0.2, 0.2, 1.4], terminated=True)
    assert bonus == pytest.approx(0, abs=1e-5)


def test_the_last_fifth_of_a_run_learns_the_tasks_own_rewards_alone():
    shares = [share_of_range(2.0, 0.9, update, 100) for update in (0, 40, 80, 99)]
    assert shares == pytest.approx([0.2, 0.1, 0, 0])


def test_random_actions_end_early_however_long_the_run():
    assert [random_share(0.15, n, 100) for n in (0, 20, 40)] == pytest.approx([0.7, 0.35, 0])
    assert random_share(0.15, 10_000, 1_000_000) == 0
    assert random_share(0.0, 0, 100) == 0
