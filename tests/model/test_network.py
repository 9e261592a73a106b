import numpy as np
import pytest
import torch
from support import CONTINUOUS, DISCRETE, configure, same
from torch import distributions

from benchmarks.workloads import PONG, WALKER
from frugalzero.model import gaussian
from frugalzero.model.network import Network
from frugalzero.settings.sections import for_network
from frugalzero.spec import Part, Spec


def test_the_papers_atari_network_has_its_sizes():
    network = Network(for_network(configure(PONG, agent_name="atari_agent")), PONG).eval()
    latent = network.represent({"image0": torch.zeros(2, 4, 3, 96, 96, dtype=torch.uint8)})
    assert latent.shape == (2, 64, 6, 6)
    assert network.value_support.points.tolist() == pytest.approx(range(-300, 301), abs=1e-4)
    assert network.reward.lstm.hidden_size == 512
    assert network.predictor(network.projector(latent)).shape == (2, 1024)
    assert not network.value(network.trunk(latent)).any()


def test_the_papers_state_network_has_its_sizes():
    network = Network(for_network(configure(WALKER, agent_name="dmc_state_agent")), WALKER).eval()
    latent = network.represent({"vector": torch.ones(2, 1, 24)})
    assert latent.shape == (2, 128)
    assert network.value(latent).shape == (2, 51)
    assert network.policy(latent).tolist() == [[0] * 12] * 2


@pytest.mark.parametrize("changed", ["vector", "image0", "grid0"])
@pytest.mark.parametrize("patches", [True, False])
def test_every_part_reaches_the_latent(changed, patches):
    shapes = {"vector": (3,), "image0": (1, 63, 48), "grid0": (5, 5, 5)}
    spec = Spec(tuple(Part(name, name.rstrip("0"), s) for name, s in shapes.items()), True, 2)
    network = Network(for_network(configure(spec, env__n_stack=4, model__patches=patches)), spec)
    stacks = {p.name: torch.from_numpy(np.zeros((2, 4, *p.shape), p.dtype)) for p in spec.parts}
    stacks[changed][1] = 200 if changed == "image0" else 1
    first, second = network.represent(stacks)
    assert (first - second).abs().max() > 1e-3


def test_a_periodic_network_tells_angles_apart_however_far_they_have_wound():
    network = Network(for_network(configure(model__periodic=True)), DISCRETE)
    network.vector_std.fill_(1e6)
    stacks = torch.tensor([[[1.0, 0]], [[1 + 20 * np.pi, 0]], [[2.0, 0]]])
    start, wound, turned = network.represent({"vector": stacks})
    assert (start - wound).abs().max() < 1e-3
    assert (start - turned).abs().max() > 0.1


def test_the_first_weights_follow_the_seed_and_leave_torchs_own_stream_alone():
    state = torch.get_rng_state()
    a, b, c = (
        Network(for_network(configure(env__base_seed=n)), DISCRETE).weights() for n in (1, 1, 2)
    )
    assert same(a, b)
    assert not same(a, c)
    assert torch.equal(state, torch.get_rng_state())


def test_a_range_that_the_user_fixed_is_in_the_environments_units():
    network = Network(
        for_network(configure(CONTINUOUS, model__value_support__range=(-500, 7000))), CONTINUOUS
    )
    network.calibrate(typical=50.0, largest=80.0)
    ends = network.value_support.decode(1e4 * torch.eye(101)[[0, -1]]) / network.reward_scale
    assert ends.tolist() == pytest.approx([-500, 7000], rel=1e-4)


def test_likelihood_and_entropy_are_those_of_a_squashed_gaussian():
    torch.manual_seed(0)
    mean, std = gaussian.parameters(torch.randn(4), 0.1)
    actions, weights = torch.rand(5, 2) * 1.8 - 0.9, torch.rand(5).softmax(0)
    normal = distributions.Normal(mean, std)
    expected = -(weights * normal.log_prob(actions.atanh()).sum(1)).sum()
    found = gaussian.negative_log_likelihood(mean, std, actions, weights)
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    tanh = distributions.TanhTransform(cache_size=1)
    squashed = distributions.TransformedDistribution(normal, tanh)
    expected = -squashed.log_prob(squashed.sample((100_000,))).sum(1).mean()
    found = gaussian.entropy(mean, std, torch.randn(100_000, 2)).mean()
    assert found.item() == pytest.approx(expected.item(), abs=0.03)


def test_no_pool_pads_by_itself_since_cuda_then_gives_a_wrong_gradient():
    spec = Spec((Part("image0", "image", (3, 96, 96)),), True, 3)
    network = Network(for_network(configure(spec, agent_name="atari_agent")), spec)
    pools = [each for each in network.modules() if isinstance(each, torch.nn.AvgPool2d)]
    assert [pool.padding for pool in pools] == [0, 0]
