from contextlib import closing
from functools import partial

import numpy as np
import pytest
import torch
from support import DISCRETE, TOYS, configure, counted, same, set_up
from updates import FAMILIES, metrics_of_an_update, play, workload

from frugalzero.learning.learner import Learner
from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.replay.statistics import Statistics
from frugalzero.roles.data_worker import DataWorker
from frugalzero.roles.ledger import Ledger
from frugalzero.roles.messages import Collect
from frugalzero.settings.sections import for_learner, for_replay

every_family = pytest.mark.parametrize("family", FAMILIES)


@every_family
def test_a_restored_learner_goes_on_bit_for_bit(family):
    config, spec, batches = workload(family)
    losses, state = play(config, spec, batches)
    early, middle = play(config, spec, batches[:3])
    late, end = play(config, spec, batches[3:], middle)
    assert early + late == losses
    assert same(end, state)
    assert not same(middle, state)


@every_family
def test_reward_value_and_policy_losses_fall_on_a_fixed_batch(family):
    fixed = {"optimizer.type": "Adam", "optimizer.lr": 1e-3, "train.value_target": "search"}
    config, spec, batches = workload(family, **fixed)
    learner = Learner(for_learner(config), spec, "cpu")
    first, *_, last = (metrics_of_an_update(learner, batches[0]) for _ in range(25))
    for name in ("loss/total", "loss/reward", "error/value", "loss/policy"):
        assert last[name] < first[name], name


@every_family
@pytest.mark.parametrize("field", ["reward", "frames"])
def test_an_update_that_is_not_finite_changes_nothing(family, field):
    config, spec, (good, bad, *_) = workload(family, **{"train.reanalyze_update_interval": 9})
    learner = Learner(for_learner(config), spec, "cpu")
    learner.update(good)
    before = learner.state()
    nan = map_arrays(lambda x: np.full(x.shape, np.nan, np.float32), getattr(bad, field))
    step = learner.update(bad._replace(**{field: nan}))
    changed = {name for name, x in learner.state().items() if not np.array_equal(x, before[name])}
    counts = {name for name in changed if name.endswith(("num_batches_tracked", "calls"))}
    assert changed - counts == {"updates"}
    assert step.errors.isnan().all()


@pytest.mark.parametrize(("lag", "age"), [(False, 4), (True, 2)])
def test_the_target_is_a_copy_from_the_last_period_or_the_one_before(lag, age):
    config, spec, batches = workload("compact", **{"train.target_lag": lag})
    then, now = play(config, spec, batches[:age])[1], play(config, spec, batches[:5])[1]
    assert np.array_equal(now["target.policy.0.weight"], then["online.policy.0.weight"])
    assert not np.array_equal(now["target.policy.0.weight"], now["online.policy.0.weight"])


def ready_for(config, shipment, discount=0.99):
    """A learner with this shipment's scales, and a replay that holds it."""
    learner = Learner(for_learner(config), DISCRETE, "cpu")
    replay = Replay(for_replay(config), DISCRETE)
    replay.add(shipment)
    learner.adapt(Statistics.empty(2).including(shipment, discount))
    return learner, replay


@pytest.mark.parametrize("reward", [-1.0, 100_000.0, 0.001])
def test_values_get_the_right_sign_and_size_whatever_the_rewards(reward):
    config = configure(rl__discount=0.5, rl__unroll_steps=1, optimizer__lr=1e-2)
    shipment = counted([reward] * 60)
    learner, replay = ready_for(config, shipment)
    for _ in range(80):
        metrics = metrics_of_an_update(learner, replay.sample(8))
    network = learner.network
    logits = network.value(network.represent({"vector": torch.tensor([[[0.0, 20.0]]])}))
    value = network.value_support.decode(logits) / network.reward_scale
    assert value.item() == pytest.approx(2 * reward, rel=0.1)
    assert metrics["targets/clamped_value"] == 0


def test_all_values_reach_their_level_though_the_target_is_never_renewed():
    plain = {"rl__td_steps": 1, "rl__imagined_weight": 0.0, "rl__discount": 0.9}
    config = configure(train__reanalyze_update_interval=10**6, **plain)
    shipment = counted([1] * 60)
    learner, replay = ready_for(config, shipment, 0.9)
    for _ in range(100):
        learner.update(replay.sample(8))
    assert learner.target.value_of(torch.ones(1, 64)).item() == pytest.approx(10, rel=0.02)


def test_the_policy_follows_the_fresher_of_two_targets():
    config = configure(optimizer__lr=0.01, optimizer__lr_decay_type="none")
    replay = Replay(for_replay(config), DISCRETE)
    replay.add(counted([0] * 8))
    batch = map_arrays(lambda array: array[:1].repeat(8, 0), replay.sample(8))
    fresh = np.arange(8) < 2
    batch.targets.policy[:] = np.eye(3)[fresh.astype(int)][:, None]
    learner = Learner(for_learner(config), DISCRETE, "cpu")
    for _ in range(20):
        learner.update(batch._replace(target_age=np.float32(~fresh) * 500))
    latent = learner.network.represent({"vector": torch.tensor(batch.frames["vector"][:1, :1])})
    assert learner.network.policy(latent).argmax() == 1


def scales_after(rewards, **changes):
    learner, statistics = (
        Learner(for_learner(configure(**changes)), DISCRETE, "cpu"),
        Statistics.empty(2),
    )
    for reward in rewards:
        statistics = statistics.including(counted([reward]), 0.99)
        learner.adapt(statistics)
        assert learner.target.reward_scale == learner.network.reward_scale
        yield learner.target.reward_scale.item()


def test_the_reward_scale_follows_rewards_that_grow_and_not_those_that_shrink():
    assert list(scales_after([0, 1, 7, 1])) == pytest.approx([1, 1, 0.2, 0.2])


def test_the_released_reward_scale_is_chosen_once_at_the_first_reward():
    assert list(scales_after([0, 4, 1000], model__reward_scale=None)) == [1, 0.25, 0.25]


@pytest.mark.parametrize(("scale", "reach"), [("running", 8), (None, 1200)])
def test_a_rare_reward_gets_a_narrow_range_of_the_papers_bins(scale, reach):
    learner = Learner(
        for_learner(configure(model__reward_scale=scale, model__raw_means=False)), DISCRETE, "cpu"
    )
    learner.adapt(Statistics.empty(2).including(counted([0, 0, 4], terminated=True), 0.99))
    found = learner.target.value_support.largest() / learner.target.reward_scale
    assert found.item() == pytest.approx(reach, rel=1e-3)


def test_weights_from_another_run_keep_their_scale_and_get_room_for_larger_returns():
    squashed = partial(configure, model__raw_means=False)
    first = Learner(for_learner(squashed()), DISCRETE, "cpu")
    first.adapt(Statistics.empty(2).including(counted([4]), 0.99))
    second = Learner(for_learner(squashed(train__load_model_path="first")), DISCRETE, "cpu")
    second.start_from(first.network.weights())
    for reward, reach in ((6, 8), (100, 200)):
        second.adapt(Statistics.empty(2).including(counted([reward]), 0.99))
        assert second.target.reward_scale == 0.25
        assert 4 * second.target.value_support.largest() == pytest.approx(reach, rel=1e-3)


@pytest.mark.parametrize("given", [None, (-5.0, 5000.0)])
def test_growing_rewards_change_no_prediction(given):
    config = configure(model__init_zero=False, model__value_support__range=given)
    learner, statistics = Learner(for_learner(config), DISCRETE, "cpu"), Statistics.empty(2)
    network, latent, found = learner.network, torch.ones(1, 64), []
    for reward in (1, 30, 1000):
        statistics = statistics.including(counted([reward]), 0.99)
        learner.adapt(statistics)
        found.append((network.value_of(latent) / network.reward_scale).item())
    assert network.reward_scale < 0.01
    assert found == pytest.approx([found[0]] * 3, rel=1e-4)
    assert abs(found[0]) > 0.01


def test_latents_that_are_all_alike_earn_no_consistency():
    config, spec, batches = workload("compact")
    learner = Learner(for_learner(config), spec, "cpu")
    for norm in (learner.network.representation.top[-1], learner.network.dynamics.top[-1]):
        norm.weight.data.zero_()
        norm.bias.data.fill_(1)
    assert metrics_of_an_update(learner, batches[0])["loss/consistency"] == 0


def test_nothing_past_a_truncation_reaches_the_loss():
    config = configure(model__init_zero=False)
    replay = Replay(for_replay(config), DISCRETE)
    replay.add(counted([1, 1]))
    batch = replay.sample(8)
    changed = batch._replace(action=np.where(batch.real[:, :-1], batch.action, 2 - batch.action))
    (first,), (second,) = (play(config, DISCRETE, [each])[0] for each in (batch, changed))
    assert first == second


def test_the_decoder_learns_the_observation_at_each_step_of_the_unroll():
    config = configure(model__decoder=True, env__n_stack=2, rl__unroll_steps=2)
    shipment = counted([0] * 6)
    learner, replay = ready_for(config, shipment)
    for _ in range(200):
        learner.update(replay.sample(8))
    network = learner.network
    latent = network.represent({"vector": torch.tensor(shipment.observation["vector"][None, :2])})
    for step in (1, 2, 3):
        decoded = network.decoder(latent)[0] * network.vector_std + network.vector_mean
        assert decoded.tolist() == pytest.approx(shipment.observation["vector"][step], abs=0.3)
        latent = network.dynamics(latent, network.embed(torch.tensor(shipment.action[[step + 1]])))


@pytest.mark.parametrize("shape", [(10, 5), (2, 3, 3, 3)])
def test_a_float_box_of_any_shape_gives_the_same_latents_in_any_unit(tmp_path, shape):
    def latents(unit):
        kwargs = {"shape": shape, "unit": unit}
        setup = set_up(tmp_path, env__factory=f"{TOYS}:table", env__kwargs=kwargs)
        with closing(DataWorker(setup, 0, "cpu", lambda: None)) as worker:
            shipment = worker.step(Collect(40, 0, 0, None, {})).shipment
        learner = Learner(for_learner(setup.config), setup.spec, "cpu")
        learner.adapt(Ledger.new(setup.config, setup.spec).statistics.including(shipment, 0.99))
        stacks = {name: torch.tensor(x[:, None]) for name, x in shipment.observation.items()}
        return learner.network.represent(stacks)

    small, large = latents(1e-9), latents(1e3)
    torch.testing.assert_close(small, large, atol=1e-3, rtol=0)
    assert small.std(0).mean() > 0.1
