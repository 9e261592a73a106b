import numpy as np
import pytest
import torch
from support import DISCRETE, configure

from frugalzero.learning.curiosity import bonus_loss, random_share, share_of_range, surprise
from frugalzero.search.planner import make_planner


def bonus_for(misses, followed=(True,) * 4):
    return surprise(torch.tensor([misses]) ** 2 - 1, torch.tensor([followed]), shared=False)[0]


def test_the_bonus_favours_larger_misses_and_has_a_mean_of_zero():
    bonus = bonus_for([0.1, 0.2, 0.4, 0.3])
    assert bonus.argsort().tolist() == [0, 1, 3, 2]
    assert bonus.mean().item() == pytest.approx(0, abs=1e-5)


def test_a_termination_neither_earns_a_bonus_nor_changes_that_of_others():
    bonus = bonus_for([0.2, 0.2, 0.2, 1.4], (True, True, True, False))
    assert bonus.tolist() == pytest.approx([0] * 4, abs=1e-4)


def planner_with_bonus(step, future):
    planner = make_planner(configure(rl__discount=0.5, model__end_flag=False), DISCRETE, "cpu")
    planner.network.curiosity.fill_(1)
    planner.network.bonus_head[-1].bias.data = torch.tensor([step, future])
    return planner


def test_the_head_learns_each_bonus_and_the_sum_of_those_to_come():
    network, latents = planner_with_bonus(1.0, 2.0).network, torch.zeros(3, 1, 64)
    ones, followed = torch.ones(2, 1), torch.ones(2, 1, dtype=torch.bool)
    assert not bonus_loss(network, network, latents, ones, followed).any()  # 2 = 1 + 0.5 * 2
    ended = bonus_loss(network, network, latents, ones, torch.tensor([[True], [False]]))
    assert ended[:, 0].tolist() == [1, 4]


def test_only_a_search_that_explores_counts_the_bonus():
    planner, stacks = planner_with_bonus(3.0, 0.0), {"vector": np.zeros((1, 1, 2), np.float32)}
    curious, greedy = (
        planner.plan(stacks, None, np.random.default_rng(0), explore).targets.value[0]
        for explore in (True, False)
    )
    assert curious > 2 and greedy == pytest.approx(0, abs=1e-3)


def test_the_last_fifth_of_a_run_learns_the_tasks_own_rewards_alone():
    shares = [share_of_range(2.0, 0.9, update, 100) for update in (0, 40, 80, 99)]
    assert shares == pytest.approx([0.2, 0.1, 0, 0])


def test_random_actions_end_early_however_long_the_run():
    assert [random_share(0.15, n, 100) for n in (0, 20, 40)] == pytest.approx([0.7, 0.35, 0])
    assert random_share(0.15, 10_000, 1_000_000) == 0
    assert random_share(0.0, 0, 100) == 0
