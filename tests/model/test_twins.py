import pytest
import torch
from support import DISCRETE, configure

from frugalzero.model.network import Network
from frugalzero.model.twins import TwinSupport
from frugalzero.settings.sections import for_network


def test_the_value_is_the_smaller_head():
    assert TwinSupport().decode(torch.tensor([[1.0, -2.0], [3.0, 4.0]])).tolist() == [-2, 3]


def test_each_head_is_drawn_to_the_mean_however_rare_an_outcome_is():
    targets = torch.tensor([1.0] * 99 + [-199.0])
    outputs = torch.tensor([-1.0, 0.0], requires_grad=True)
    TwinSupport().loss(outputs.expand(100, 2), targets)[0].mean().backward()
    assert outputs.grad[0].item() == pytest.approx(0, abs=1e-5) and outputs.grad[1] > 0.1


@pytest.mark.parametrize(("variance", "unit"), [(0.0, 0.1), (1e6, 500)])
def test_the_unit_follows_the_targets_and_changes_no_prediction(variance, unit):
    network = Network(for_network(configure(model__init_zero=False)), DISCRETE)
    latents = torch.eye(64)[:5]
    before = network.value_of(latents)
    network.value_support.squares[0] = variance
    network.fit_value_unit()
    assert network.value_support.unit.item() == pytest.approx(unit)
    torch.testing.assert_close(network.value_of(latents), before)
