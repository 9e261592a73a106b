import pytest
import torch
from support import DISCRETE, configure, counted

from frugalzero.learning import augment
from frugalzero.learning.objective import Noise, Objective
from frugalzero.learning.targets import pays_to_go_on, reward_targets, value_targets
from frugalzero.model.network import Network
from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.settings.sections import for_network, for_replay


def first_window(config, shipment):
    replay = Replay(for_replay(config), DISCRETE)
    replay.add(shipment)
    batch = replay.sample(200)
    return map_arrays(lambda array: torch.from_numpy(array[batch.ids == 0][:1]), batch)


def constant_network(config, value, reward=0.0):
    """It always predicts these."""
    network = Network(for_network(config), DISCRETE)
    network.shift_values(torch.tensor(value))
    network.reward_support.span(reward, reward + 1)
    network.reward.top[-1].bias.data[0] = 100
    return network


@pytest.mark.parametrize(
    ("kind", "terminated", "expected"),
    [
        ("td", True, [2.71, 1.9, 1, 0]),
        ("td", False, [10, 10, 10, 0]),
        ("sarsa", False, [10, 10, 10, 0]),
        ("mixed", False, [10, 10, 10, 0]),
        ("search", True, [100, 5, 102, 0]),
        ("max", False, [100, 10, 102, 0]),
        ("optimistic", False, [100, 10, 102, 0]),
    ],
)
def test_value_targets_of_three_steps_that_pay_one(kind, terminated, expected):
    config = configure(rl__discount=0.9, rl__imagined_weight=0.0, train__value_target=kind)
    shipment = counted([1, 1, 1], terminated=terminated)
    shipment.targets.value[1] = 5
    found = value_targets(
        first_window(config, shipment), constant_network(config, 10), config.train, config.rl
    )
    assert found[:, 0].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "expected"), [("optimistic", [100, -1, 102, 0]), ("max", [100, 101, 102, 0])]
)
def test_an_optimistic_target_leaves_a_loss_as_it_is(kind, expected):
    config = configure(rl__discount=1.0, rl__imagined_weight=0.0, train__value_target=kind)
    batch = first_window(config, counted([3, -1, 0], terminated=True))
    found = value_targets(batch, constant_network(config, 10), config.train, config.rl)
    assert found[:, 0].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [
        ([1], True),  # the steps after its end do not count
        ([1] * 20 + [-100], True),
        ([0] * 20 + [1], False),
        ([-1] * 20 + [100], False),
        ([5, -1] * 10, False),
    ],
)
def test_going_on_pays_where_nearly_every_step_does(rewards, expected):
    replay = Replay(for_replay(configure()), DISCRETE)
    replay.add(counted(rewards, terminated=True))
    assert pays_to_go_on(replay.sample(200)) == expected


@pytest.mark.parametrize(("step", "same_as"), [(1, "max"), (0, "td")])
def test_optimism_needs_steps_that_pay(step, same_as):
    def errors(value_target):
        config = configure(train__value_target=value_target)
        replay = Replay(for_replay(config), DISCRETE)
        replay.add(counted([step] * 10 + [1], terminated=True))
        batch = map_arrays(torch.from_numpy, replay.sample(64))
        torch.manual_seed(0)
        network = constant_network(config, 10)
        shape = (config.rl.unroll_steps + 1, 64)
        noise = Noise(torch.zeros(*shape, 3), torch.zeros(*shape, 0), torch.tensor(0.2))
        return Objective(network, network, config.train, config.rl)(batch, noise).errors

    found = {name: errors(name) for name in ("optimistic", "max", "td")}
    assert not torch.allclose(found["max"], found["td"])
    torch.testing.assert_close(found["optimistic"], found[same_as])


def test_the_imagined_step_takes_its_share():
    config = configure(rl__discount=0.9, rl__imagined_weight=0.25, model__end_flag=False)
    batch = first_window(config, counted([1, 1, 1], terminated=True))
    found = value_targets(batch, constant_network(config, 10, reward=3), config.train, config.rl)
    assert found[0, 0].item() == pytest.approx(0.75 * 2.71 + 0.25 * 12, abs=1e-4)


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [([1, 2, 3, 4, 5, 6], [1, 3, 6, 4, 9, 15]), ([1, 2], [1, 3, 3, 0, 0, 0])],
)
def test_the_value_prefix_sums_until_its_reset(rewards, expected):
    config = configure(model__value_prefix=True, model__lstm_horizon_len=3, rl__unroll_steps=6)
    batch = first_window(config, counted(rewards, terminated=True))
    assert reward_targets(batch, Network(for_network(config), DISCRETE))[:, 0].tolist() == expected


def test_a_shift_moves_a_whole_stack_by_up_to_four_pixels():
    frames = torch.zeros(800, 2, 1, 96, 96, dtype=torch.uint8)
    frames[..., 50, 40] = 255
    noise = torch.randn(800, 2, generator=torch.Generator().manual_seed(0))
    spots = augment.shift(frames, noise).flatten(2).argmax(2)
    assert torch.equal(spots[:, 0], spots[:, 1])
    assert set((spots // 96).flatten().tolist()) == set(range(46, 55))
    assert set((spots % 96).flatten().tolist()) == set(range(36, 45))
