import math

import numpy as np
import pytest
import torch
from support import PIXELS, configure, counted
from updates import FAMILIES, metrics_of_an_update, workload

from frugalzero.learning.learner import Learner
from frugalzero.learning.objective import Objective
from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.settings.sections import for_learner, for_replay

every_family = pytest.mark.parametrize("family", FAMILIES)
# Heads that start at zero give the same loss whatever the rest of the network computes.
SENSITIVE = {"model.init_zero": False}


def as_frames(shipment):
    def black(vectors):
        return {"image0": np.zeros((len(vectors["vector"]), 3, 32, 32), np.uint8)}

    return shipment._replace(first=black(shipment.first), observation=black(shipment.observation))


def test_the_papers_total_loss_worked_out_by_hand():
    """Two windows of two steps, with discount 0.5 and 1-step TD, on the points 0, 1 and 2.

    A pays 1 and 1, is truncated, and has weight 1. B pays 3, terminates, and has weight 0.5.
    Whatever it sees, the network gives the reward and the policy the odds 2:1:1 and the value
    1:2:1, which is the point 1, or 2.98806. Cross-entropies are in bits.

    reward       A's sums 1, 2 lie at 0.41521, 0.73405: 1.41521 + 1.73405. B's 3, 3: 2 + 2.
    value        A's target, twice, is 1 + 2.98806 / 2, at 0.87173: 1.12827 each; its end has none.
                 B's are 3, at 1.003, and 0 twice: 1.003 + 2 + 2. The loss is half of these.
    policy       A's targets are the actions 0 and 1: 1 + 2. B's is 0: 1.
    consistency  The cosine is 0.6 in both steps of A. B has no next observation.

    Each sum is divided by 2 steps and 2 windows.
    """
    config = configure(
        PIXELS,
        agent_name="atari_agent",
        env__n_skip=1,
        rl__discount=0.5,
        rl__unroll_steps=2,
        rl__td_steps=1,
        model__num_channels=4,
        model__projection_layers=(4, 2),
        model__projection_head_layers=(4, 2),
        model__reward_support__range=(0.0, 2.0),
        model__value_support__range=(0.0, 2.0),
    )
    replay = Replay(for_replay(config), PIXELS)
    replay.add(as_frames(counted([1, 1])))
    replay.add(as_frames(counted([3], terminated=True)))
    batch = replay.sample(100)
    windows = [list(batch.ids).index(start) for start in (0, 2)]
    batch = map_arrays(lambda array: array[windows], batch)._replace(weight=np.float32([4, 2]))

    learner = Learner(for_learner(config), PIXELS, "cpu")
    network = learner.network
    for layer, output in (
        (network.reward.top[-1][-1], np.log([2, 1, 1])),
        (network.policy[-1][-1], np.log([2, 1, 1])),
        (network.value[-1][-1], np.log([1, 2, 1])),
        (network.projector[-1], [3, 4]),
        (network.predictor[-1], [5, 0]),
    ):
        layer.weight.data.zero_()
        layer.bias.data.copy_(torch.tensor(output))
    learner.start_from(network.weights())
    found = metrics_of_an_update(learner, batch)

    bit = math.log(2)
    expected = {
        "loss/reward": (3.14926 + 4 / 2) / 4 * bit,
        "loss/value": (2.25654 + 5.003 / 2) / 2 / 4 * bit,
        "loss/policy": (3 + 1 / 2) / 4 * bit,
        "loss/consistency": -1.2 / 4,
        "loss/total": 0.20493,  # reward + 0.5 value + policy + 5 consistency
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=2e-5)


def loss_and_gradient(family, batch=0, **changes):
    config, spec, batches = workload(family, **SENSITIVE | changes)
    learner = Learner(for_learner(config), spec, "cpu")
    settings = config.train, config.rl, config.augmentation
    objective = Objective(learner.network, learner.target, *settings, visits=learner._visits)
    inputs = (map_arrays(torch.from_numpy, x) for x in (batches[batch], learner._noise(8)))
    loss = objective(*inputs)
    loss.total.backward()
    losses = torch.stack([*loss.metrics.values()][:6]).detach()
    return losses, torch.cat([p.grad.flatten() for p in learner.network.parameters()])


def distance(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@every_family
def test_bfloat16_gives_nearly_the_same_losses_and_gradient(family):
    """Much nearer than another batch does, so the measure can tell."""
    full = loss_and_gradient(family)
    half = loss_and_gradient(family, **{"train.precision": "bfloat16"})
    other = loss_and_gradient(family, batch=1)
    for expected, found, unlike in zip(full, half, other, strict=True):
        assert 0 < distance(found, expected) < distance(unlike, expected) / 3


@pytest.mark.parametrize("family", ["atari", "compact_pixels"])
def test_the_pieces_that_suit_a_cpu_leave_the_loss_as_it_is(family, monkeypatch):
    config, spec, batches = workload(family, **SENSITIVE)
    whole = metrics_of_an_update(Learner(for_learner(config), spec, "cpu"), batches[0])
    monkeypatch.setattr("frugalzero.learning.targets._PIXELS_IN_A_PASS", 1)
    pieces = metrics_of_an_update(Learner(for_learner(config), spec, "cpu"), batches[0])
    assert pieces == pytest.approx(whole, rel=1e-3, abs=1e-5)
