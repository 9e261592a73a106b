import copy
import math

import pytest
import torch
from support import same
from torch import nn
from updates import workload

from frugalzero.learning.averaging import follow
from frugalzero.learning.learner import Learner
from frugalzero.settings.sections import for_learner


def test_a_change_is_followed_over_the_span_and_counts_are_copied():
    network = nn.BatchNorm1d(1)
    average = copy.deepcopy(network)
    network.running_mean.fill_(1)
    network.num_batches_tracked.fill_(7)
    nn.init.zeros_(network.weight)
    for updates in range(10_001, 10_101):
        follow(average, network, updates, span=100)
    assert average.weight.item() == pytest.approx(1 / math.e, abs=0.02)
    assert average.running_mean.item() == pytest.approx(1 - 1 / math.e, abs=0.02)
    assert average.num_batches_tracked == 7


def test_the_first_weights_are_soon_forgotten():
    average, network = nn.Linear(2, 2), nn.Linear(2, 2)
    for updates in range(1, 11):
        follow(average, network, updates, span=100)
    torch.testing.assert_close(average.weight, network.weight)


@pytest.mark.parametrize("span", [0, 100])
def test_the_published_weights_are_the_average_if_there_is_one(span):
    config, spec, batches = workload("compact", **{"train.averaging": span})
    learner = Learner(for_learner(config), spec, "cpu")
    for batch in batches * 6:
        learner.update(batch)
    assert same(learner.acting.weights(), learner.network.weights()) == (not span)
    assert learner.reanalyzing is (learner.acting if span else learner.target)
