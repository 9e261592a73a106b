import numpy as np
import pytest
import torch
from support import DISCRETE, configure

from frugalzero.learning.curiosity import bonus_loss, curious_share, random_share
from frugalzero.learning.visits import Visits
from frugalzero.search.planner import make_planner


def bonus_for(states, followed=None, visits=None, sound=True):
    visits = visits or Visits(8, seed=0)
    followed = torch.tensor([followed or [True] * len(states)])
    bonus, tally = visits.rarity(torch.eye(8)[states], followed)
    visits.keep(tally, torch.tensor(sound))
    return bonus[0]


def test_the_bonus_falls_with_the_root_of_a_count_and_has_a_mean_of_zero():
    bonus = bonus_for([0, 0, 0, 0, 1])
    assert (bonus[4] - bonus[0]).item() == pytest.approx(2 * (1 - 4**-0.5), abs=1e-3)
    assert bonus.mean().item() == pytest.approx(0, abs=1e-5)


def test_a_termination_neither_earns_a_bonus_nor_changes_that_of_others():
    bonus = bonus_for([0, 0, 1, 1], [True, True, True, False])
    assert bonus.tolist() == pytest.approx([*bonus_for([0, 0, 1]).tolist(), 0], abs=1e-4)


@pytest.mark.parametrize("sound", [True, False])
def test_earlier_batches_tell_a_rare_state_from_a_new_one_unless_they_were_spoilt(sound):
    visits = Visits(8, seed=0)
    for _ in range(20):
        bonus_for([0] * 9 + [1], visits=visits, sound=sound)
    rare, new = bonus_for([0] * 9 + [1, 2], visits=visits)[-2:]
    assert new - rare > 1 if sound else new == rare


def planner_with_bonus(step, future):
    planner = make_planner(configure(rl__discount=0.5, model__end_flag=False), DISCRETE, "cpu")
    planner.network.bonus_head[-1].bias.data = torch.tensor([step, future])
    return planner


@pytest.mark.parametrize(("goes_on", "losses"), [(True, [0.275, 0.275]), (False, [0.275, 1])])
def test_what_is_to_come_is_the_best_that_an_action_promises(goes_on, losses):
    network, latents = planner_with_bonus(0.0, 1.0).network, torch.zeros(2, 64)
    followed, actions = torch.tensor([[True], [goes_on]]), torch.zeros(2, 1, 16)
    loss = bonus_loss(network, network, latents, latents, actions, followed, torch.zeros(2, 1))
    # 1 is held against 0 + 0.5 * 1, or against nothing. Hope adds a tenth of 0.5 squared.
    assert loss[:, 0].tolist() == pytest.approx(losses)


def test_no_search_counts_the_bonus():
    planner, stacks = planner_with_bonus(3.0, 3.0), {"vector": np.zeros((1, 1, 2), np.float32)}
    plan = planner.plan(stacks, None, np.random.default_rng(0), explore=True)
    assert plan.targets.value[0] == pytest.approx(0, abs=1e-3)


def test_a_curious_step_takes_the_legal_action_that_leads_furthest():
    planner, rng = planner_with_bonus(0.0, 0.0), np.random.default_rng(0)
    network, stacks = planner.network, {"vector": np.ones((2, 1, 2), np.float32)}
    network.bonus_head[-1].weight.data.normal_(std=100, generator=torch.Generator().manual_seed(0))
    root = network.represent({"vector": torch.ones(3, 1, 2)})
    order = network.novelty(network.dynamics(root, network.embed(torch.arange(3)))).argsort()
    legal = np.ones((2, 3), bool)
    legal[1, order[-1]] = False
    planner.plan(stacks, legal, rng, explore=True)
    assert planner.most_novel(np.arange(2), legal, rng).tolist() == [order[-1], order[-2]]


@pytest.mark.parametrize(("variance", "in_use"), [(0.0, 1), (25.0, 0)])
def test_curiosity_is_in_use_as_far_as_values_are_flat(variance, in_use):
    network = planner_with_bonus(0.0, 0.0).network
    for _ in range(100):
        network.follow_flatness(torch.tensor(variance))
    assert network.curiosity.item() == pytest.approx(in_use, abs=0.01)


def test_curiosity_is_the_share_of_a_run_and_spares_its_last_fifth():
    shares = [curious_share(0.2, update, 1000) for update in range(1000)]
    assert np.mean(shares) == pytest.approx(0.2, abs=1e-3) and not any(shares[800:])


def test_random_actions_end_early_however_long_the_run():
    assert [random_share(0.15, n, 100) for n in (0, 20, 40)] == pytest.approx([0.7, 0.35, 0])
    assert random_share(0.15, 10_000, 1_000_000) == 0
    assert random_share(0.0, 0, 100) == 0
