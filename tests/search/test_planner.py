import pickle

import numpy as np
import pytest
import torch
from support import CONTINUOUS, DISCRETE, configure
from updates import FAMILIES, workload

from benchmarks.device import Counter
from frugalzero.model.network import Network
from frugalzero.replay.synthetic import observations
from frugalzero.search.planner import Planner, make_planner, training_planner
from frugalzero.search.tree import Wave
from frugalzero.settings.sections import for_network


def planner_for(spec, **changes):
    config = configure(spec, model__init_zero=False, **changes)
    return make_planner(config, spec, "cpu")


def stacks(count):
    return {"vector": np.random.default_rng(0).standard_normal((count, 1, 2), np.float32)}


def test_the_papers_continuous_search_makes_four_model_calls_below_the_root():
    planner, calls = planner_for(CONTINUOUS, agent_name="dmc_state_agent"), []
    planner.network.dynamics.register_forward_hook(lambda _, __, out: calls.append(len(out)))
    plan = planner.plan(stacks(3), None, np.random.default_rng(0), explore=True)
    assert calls == [48, 24, 12, 12]
    assert np.abs(plan.targets.candidates).max() <= np.float32(0.999)
    assert np.array_equal(plan.action, plan.targets.candidates[range(3), plan.targets.chosen])


@pytest.mark.parametrize("explore", [True, False])
def test_only_exploration_widens_the_later_candidates(explore):
    config = configure(CONTINUOUS, mcts__std_magnification=0.01)
    planner, rng = make_planner(config, CONTINUOUS, "cpu"), np.random.default_rng(0)
    candidates = planner.plan(stacks(50), None, rng, explore).targets.candidates
    assert candidates[:, :8].std() > 0.3
    assert (candidates[:, 8:].std() < 0.05) == explore


@pytest.mark.parametrize("spec", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
def test_in_evaluation_a_root_acts_as_it_would_alone(spec):
    planner, batch = planner_for(spec), stacks(5)
    together = planner.plan(batch, None, np.random.default_rng(1), explore=False)
    last = {"vector": batch["vector"][4:]}
    alone = planner.plan(last, None, np.random.default_rng(1), explore=False)
    assert alone.action[0] == pytest.approx(together.action[4], abs=1e-5)
    assert alone.targets.value[0] == pytest.approx(together.targets.value[4], abs=1e-4)


@pytest.mark.parametrize("explore", [True, False])
def test_only_in_evaluation_is_the_policys_mean_a_candidate(explore):
    planner = planner_for(CONTINUOUS, mcts__mean_candidate=True)
    plan = planner.plan(stacks(5), None, np.random.default_rng(0), explore)
    assert np.allclose(plan.targets.candidates[:, 0], planner.react(stacks(5), None)) != explore


@pytest.mark.parametrize("spread", [0, 1])
def test_without_an_inner_spread_the_search_follows_the_policys_mean(spread):
    one = {"mcts__num_sampled_actions": 1, "model__policy_action_num": 1}
    planner = planner_for(CONTINUOUS, mcts__inner_spread=spread, mcts__mean_candidate=True, **one)
    first, second = (
        planner.plan(stacks(5), None, np.random.default_rng(seed), explore=False).targets.value
        for seed in (0, 1)
    )
    assert np.array_equal(first, second) == (spread == 0)


def test_without_an_inner_spread_no_action_is_expanded_twice():
    planner, latents = planner_for(CONTINUOUS, mcts__inner_spread=0), []
    planner.network.dynamics.register_forward_hook(lambda _, __, out: latents.extend(out.tolist()))
    planner.plan(stacks(1), None, np.random.default_rng(0), explore=True)
    assert len(np.unique(np.round(latents, 4), axis=0)) == planner.mcts.num_simulations


@pytest.mark.parametrize("spec", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
@pytest.mark.parametrize(("explore", "factor"), [(True, 1), (False, 3)])
def test_only_evaluation_searches_more(spec, explore, factor):
    planner, calls = planner_for(spec, mcts__eval_factor=3), []
    planner.network.dynamics.register_forward_hook(lambda _, __, out: calls.append(len(out)))
    plan = planner.plan(stacks(1), None, np.random.default_rng(0), explore)
    mcts = planner.mcts
    assert sum(calls) == factor * mcts.num_simulations
    choices = spec.action_size if spec.discrete else factor * mcts.num_sampled_actions
    assert plan.targets.policy.shape == (1, choices)


@pytest.mark.parametrize("count", [4, 5])
def test_mirrored_candidates_lie_on_both_sides_of_the_policys_mean(count):
    sizes = {"mcts__num_sampled_actions": count, "model__policy_action_num": count}
    planner = planner_for(CONTINUOUS, mcts__mirrored=True, **sizes)
    plan = planner.plan(stacks(5), None, np.random.default_rng(0), explore=True)
    offsets = (
        np.arctanh(plan.targets.candidates) - np.arctanh(planner.react(stacks(5), None))[:, None]
    )
    assert offsets.std() > 0.3
    np.testing.assert_allclose(offsets[:, [0, 2]], -offsets[:, [1, 3]], atol=1e-3)


def test_a_pickled_planner_acts_the_same():
    planner = planner_for(CONTINUOUS)
    copy = pickle.loads(pickle.dumps(planner))
    assert np.array_equal(copy.react(stacks(5), None), planner.react(stacks(5), None))


def test_masked_actions_get_neither_chosen_nor_weighted():
    legal = np.eye(3, dtype=bool)[np.arange(30) % 3] | [True, False, False]
    planner = planner_for(DISCRETE)
    plan = planner.plan(stacks(30), legal, np.random.default_rng(0), explore=True)
    assert legal[range(30), plan.action].all()
    assert legal[range(30), planner.react(stacks(30), legal)].all()
    assert not plan.targets.policy[~legal].any()


@torch.inference_mode()
def test_search_reads_the_value_prefix_as_training_writes_it():
    prefixed = {"model__value_prefix": True, "model__lstm_horizon_len": 3}
    planner = planner_for(DISCRETE, model__end_flag=False, **prefixed)
    network, actions = planner.network, np.array([0, 2, 1, 1, 0, 2, 1])
    latents = [network.represent({"vector": torch.ones(1, 1, 2)})]
    planner.latents.initial_inference({"vector": np.ones((1, 1, 2), np.float32)}, 8)
    rewards = []
    for depth, action in enumerate(actions[:, None], 1):
        wave = Wave(depth, np.array([depth - 1]), action, np.array([depth]))
        rewards += list(planner.latents.expand(wave, action).reward)
        latents.append(network.dynamics(latents[-1], network.embed(torch.tensor(action))))
    prefixes = network.reward_support.decode(network.reward(torch.stack(latents[1:])))[:, 0]
    sums = np.concatenate([np.cumsum(rewards[start : start + 3]) for start in (0, 3, 6)])
    assert np.abs(rewards).min() > 1e-4
    assert sums == pytest.approx(prefixes.numpy(), abs=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_wave_copies_back_from_the_device_once(family):
    config, spec, _ = workload(family)
    planner, waves = make_planner(config, spec, "meta"), []
    planner.network.dynamics.register_forward_hook(lambda *_: waves.append(counter.waits))
    rng = np.random.default_rng(0)
    with Counter() as counter:
        planner.plan(observations(spec, (3, config.env.n_stack), rng), None, rng, explore=True)
    assert len(waves) > 1
    assert waves == list(range(1, len(waves) + 1))  # the roots' copy comes first


@pytest.mark.parametrize("family", ["state", "atari", "dmc_image"])
def test_training_searches_keep_bfloat16_latents_and_find_nearly_the_same_values(family):
    changes = {"model.init_zero": False, "train.precision": "bfloat16"}
    config, spec, _ = workload(family, **changes)
    other = Network(for_network(workload(family, **changes | {"env.base_seed": 1})[0]), spec)
    planners = training_planner(config, spec, "cpu"), Planner(other, config.mcts)
    planners[0].network.load_weights(other.weights())
    roots = observations(spec, (16, config.env.n_stack), np.random.default_rng(0))
    half, full = (
        planner.plan(roots, None, np.random.default_rng(0), explore=True).targets.value
        for planner in planners
    )
    kept = [each.latents._nodes["latent"].dtype for each in planners]
    assert kept == [
        torch.bfloat16,
        torch.float32,
    ]
    assert 0 < np.median(np.abs(half - full)) < 0.02 * np.abs(full).mean()


@pytest.mark.parametrize("spec", [DISCRETE, CONTINUOUS], ids=["discrete", "continuous"])
@torch.inference_mode()
def test_offline_only_the_logged_action_gains_and_by_as_much_as_the_search_likes_it(spec):
    planner, batch, rng = planner_for(spec), stacks(200), np.random.default_rng(0)
    if spec.discrete:
        logged = chosen = rng.integers(3, size=200)
        prior = torch.from_numpy(planner.latents.initial_inference(batch, 1)[1]).softmax(1).numpy()
    else:
        logged, chosen = rng.uniform(-0.9, 0.9, (200, 2)).astype(np.float32), np.zeros(200, int)
        prior = np.full((200, 16), 1 / 16)
    targets = planner.plan(batch, None, rng, explore=True, logged=logged).targets
    gain, is_logged = targets.policy - prior, chosen[:, None] == np.arange(prior.shape[1])
    assert targets.policy.sum(1) == pytest.approx(1, abs=1e-5)
    assert gain[is_logged].min() >= -1e-6 and gain[~is_logged].max() <= 1e-6
    assert gain[is_logged].min() < 0.1 and gain[is_logged].max() > 0.3
    assert spec.discrete or np.array_equal(targets.candidates[:, 0], logged)


def test_an_offline_agent_leaves_its_policy_only_for_a_large_gain():
    def departures(largest_reward, **changes):
        planner = planner_for(CONTINUOUS, mcts__mean_candidate=True, **changes)
        planner.network.reward_support.span(-largest_reward, largest_reward)
        plan = planner.plan(stacks(100), None, np.random.default_rng(0), explore=False)
        return np.mean(np.abs(plan.action - planner.react(stacks(100), None)).max(1) > 1e-6)

    offline = {"data__total_transitions": 0, "data__logged_transitions": 100}
    assert departures(1, **offline) < 0.1
    assert departures(1) > 0.5
    assert departures(1e9, **offline) > 0.2


@pytest.mark.parametrize(("target", "gap"), [("tempered", 7), ("candidates", 10)])
def test_a_preference_that_no_value_supports_fades_from_a_tempered_target(target, gap):
    planner = make_planner(configure(train__policy_target=target), DISCRETE, "cpu")
    with torch.no_grad():
        planner.network.policy[-1].bias[0] = 10
    policy = planner.plan(stacks(1), None, np.random.default_rng(0), explore=True).targets.policy
    assert np.log(policy[0, 0] / policy[0, 1]) == pytest.approx(gap, abs=1e-3)
