"""The learned chance of a termination: in the loss, the targets, the search and the settings."""

import math

import numpy as np
import pytest
import torch
from support import CONTINUOUS, DISCRETE, PIXELS, configure, counted
from updates import metrics_of_an_update

from frugalzero.errors import Refused
from frugalzero.learning.learner import Learner
from frugalzero.learning.targets import value_targets
from frugalzero.model.network import Network
from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.search.latents import Latents
from frugalzero.search.tree import Wave
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import resolve
from frugalzero.settings.sections import for_learner, for_network, for_replay


def constant(config, chance):
    """Every step pays 3 and ends the episode with this chance, and every state is worth 10."""
    network = Network(for_network(config), DISCRETE)
    network.shift_values(torch.tensor(10))
    network.reward_support.span(3, 4)
    network.reward.top[-1].bias.data[0] = 100
    network.ending[-1].bias.data[0] = math.log(chance / (1 - chance))
    return network


def windows(config, terminated):
    replay = Replay(for_replay(config), DISCRETE)
    replay.add(counted([1, 1, 1], terminated=terminated))
    return replay.sample(64)


@torch.inference_mode()
def test_a_search_counts_only_what_the_episode_lasts_for():
    latents = Latents(constant(configure(), chance=0.25))
    latents.initial_inference({"vector": np.ones((1, 1, 2), np.float32)}, 4)
    found = []
    for node, (parent, depth) in enumerate([(0, 1), (1, 2), (0, 1)], 1):
        wave = Wave(node, np.array([parent]), np.array([0]), np.array([depth]))
        after = latents.expand(wave, wave.action)
        found += [after.reward[0], after.value[0]]
    assert found == pytest.approx([3, 7.5, 2.25, 5.625, 3, 7.5], abs=1e-3)


def test_the_imagined_step_may_end_the_episode():
    config = configure(rl__discount=0.9, rl__imagined_weight=1.0)
    batch = map_arrays(torch.from_numpy, windows(config, terminated=False))
    found = value_targets(batch, constant(config, chance=0.25), config.train, config.rl)
    assert found[0].numpy() == pytest.approx(3 + 0.9 * 7.5, abs=1e-3)


@pytest.mark.parametrize("terminated", [True, False], ids=["terminated", "truncated"])
def test_only_a_termination_is_learnt_as_an_end(terminated):
    config = configure(optimizer__lr=0.01, optimizer__lr_decay_type="none")
    learner, batch = Learner(for_learner(config), DISCRETE, "cpu"), windows(config, terminated)
    network = learner.network
    learner.start_from(network.weights())
    for _ in range(80):
        metrics_of_an_update(learner, batch)
    with torch.no_grad():
        latents = network.represent({"vector": torch.tensor([[[0.0, step]] for step in range(3)])})
        after = network.dynamics(latents, network.embed(torch.arange(3)))
        assert network.goes_on(after).tolist() == pytest.approx([1, 1, 1 - terminated], abs=0.05)


@pytest.mark.parametrize(
    ("given", "spec", "expected"),
    [
        ([], DISCRETE, True),
        ([], CONTINUOUS, True),
        ([], PIXELS, True),
        (["env.env=DMC", "env.game=cheetah_run"], CONTINUOUS, False),
        (["agent_name=dmc_state_agent", "env.env=Gym"], CONTINUOUS, False),
        (["algorithm=muzero"], DISCRETE, False),
        (["network.factory=own.py:Net"], DISCRETE, False),
    ],
)
def test_where_it_is_the_default(given, spec, expected):
    assert resolve(read_settings(None, given).values, spec).model.end_flag is expected


def test_the_papers_networks_refuse_it():
    with pytest.raises(Refused, match=r"model\.end_flag"):
        resolve({"agent_name": "dmc_state_agent", "model.end_flag": True}, CONTINUOUS)
