"""The fused network gives what torch gives: losses, gradients and searches."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from updates import play, workload

from frugalzero.fused.objective import FusedObjective
from frugalzero.learning.objective import Noise, Objective
from frugalzero.model.network import Network
from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.replay.synthetic import episode, observations
from frugalzero.search.latents import FusedLatents, TorchLatents
from frugalzero.search.planner import make_planner
from frugalzero.settings.resolve import resolve
from frugalzero.settings.speed import fuses
from frugalzero.spec import Part, Spec

PARTS = (Part("vector", "vector", (5,)),)
SPECS = {"discrete": Spec(PARTS, True, 3), "continuous": Spec(PARTS, False, 2)}
SPATIAL = {
    "a large image": (Part("image0", "image", (3, 50, 37)),),
    "a small grid": (Part("grid0", "grid", (4, 7, 10)),),
    "all kinds": (
        *PARTS,
        Part("image0", "image", (1, 11, 16)),
        Part("image1", "image", (2, 20, 64)),
        Part("grid0", "grid", (2, 33, 5)),
    ),
}
SPECS |= {name: Spec(parts, name != "all kinds", 3) for name, parts in SPATIAL.items()}
CASES = {
    "defaults": {},
    "deep": {"model.num_blocks": 2, "model.val_net_shape": (16, 24), "model.pi_net_shape": ()},
    "stacked": {"env.n_stack": 3, "rl.unroll_steps": 1, "rl.td_steps": 9},
    "decoder": {"model.decoder": True, "env.n_stack": 2, "train.decoder_coeff": 0.7},
    "periodic": {"model.periodic": True, "env.n_stack": 2},
    "absorbing": {"model.end_flag": False},
    "td": {"train.value_target": "td"},
    "optimistic": {"train.value_target": "optimistic"},
    "max": {"train.value_target": "max", "rl.imagined_weight": 0.3},
    "search": {"train.value_target": "search", "train.centre_consistency": False},
    "mixed": {
        "train.value_target": "mixed",
        "train.start_use_mix_training_steps": 0,
        "train.mixed_value_threshold": 20,
        "rl.imagined_weight": 0.0,
    },
    "weighted": {
        "train.policy_target": "paper",
        "train.reward_loss_coeff": 0.3,
        "train.policy_loss_coeff": 1.7,
        "train.entropy_coeff": 0.4,
        "train.policy_gradient_scale": 0.2,
        "model.min_std": 0.3,
    },
    "clamped": {"model.value_support.range": (0.0, 1.0), "model.reward_support.range": (0.3, 0.6)},
}


def shaken(config, spec, seed):
    network, generator = Network(config, spec), torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for tensor in (*network.parameters(), network.vector_mean):
            tensor += 0.15 * torch.randn(tensor.shape, generator=generator)
        for name, scales in network.named_buffers():
            if name.endswith("_scales"):
                scales.uniform_(0.05, 2, generator=generator).mul_(40 if "image" in name else 1)
    network.vector_std[:1] = 0.05  # so that some features are clamped
    network.calibrate(0.5, 1.0)
    return network


def batch_with_episode_ends(config, spec):
    replay, rng = Replay(config, spec), np.random.default_rng(0)
    for number in range(6):
        shipment = episode(config, spec, 8, rng)
        shipment.terminated[-1] = number % 2
        replay.add(shipment)
    batch = replay.sample(32)._replace(weight=rng.uniform(0.1, 1, 32).astype(np.float32))
    assert batch.absorbed.any() and not (batch.real | batch.absorbed).all()
    return map_arrays(torch.from_numpy, batch)


@pytest.mark.parametrize(
    ("actions", "case"),
    [*product(("discrete", "continuous"), CASES), *product(SPATIAL, ("stacked", "decoder"))],
)
def test_losses_and_gradients_are_those_of_autograd(actions, case):
    spec = SPECS[actions]
    config = resolve({"device": "cpu"} | CASES[case], spec)
    network, target = shaken(config, spec, 1), shaken(config, spec, 2)
    batch = batch_with_episode_ends(config, spec)
    shape = (config.rl.unroll_steps + 1, 32, 0 if spec.discrete else spec.action_size)
    drawn = torch.randn(shape, generator=torch.Generator().manual_seed(3))
    results = []
    for kind in (Objective, FusedObjective):
        objective = kind(network, target, config.train, config.rl)
        loss = objective(batch, Noise(torch.zeros(*shape[:2], 3), drawn, torch.tensor(0.002)))
        gradients = torch.autograd.grad(2 * loss.total, list(objective.parameters()))
        if kind is FusedObjective:
            gradients = network.split(*gradients)
        results.append((loss.total, loss.errors, torch.stack([*loss.metrics.values()]), *gradients))
    for expected, found in zip(*results, strict=True):
        size = float(expected.detach().abs().max())
        assert size > 0
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4 * size)


@pytest.mark.parametrize("first", [False, True], ids=["torch first", "fused first"])
def test_either_carries_on_from_the_state_of_the_other(first):
    config, spec, batches = workload("compact")
    _, expected = play(replace(config, fused=first), spec, batches)
    _, state = play(replace(config, fused=first), spec, batches[:3])
    _, found = play(replace(config, fused=not first), spec, batches[3:], state)
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("explore", [True, False])
@pytest.mark.parametrize("actions", SPECS)
def test_a_search_finds_what_it_finds_through_torch(actions, explore):
    spec = SPECS[actions]
    config = resolve({"device": "cpu", "env.n_stack": 2}, spec)
    planners = [make_planner(replace(config, fused=on), spec, "cpu") for on in (False, True)]
    assert [type(each.latents) for each in planners] == [TorchLatents, FusedLatents]
    stacks, plans = observations(spec, (6, 2), np.random.default_rng(0)), []
    for planner in planners:
        planner.network.load_weights(shaken(config, spec, 1).weights())
        plans.append(planner.plan(stacks, None, np.random.default_rng(1), explore))
    map_arrays(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3), *plans)


@pytest.mark.parametrize(
    "change",
    [
        {"fused": False},
        {"agent_name": "dmc_state_agent"},
        {"model.use_bn": True},
        {"model.projector": True},
        {"model.value_prefix": True},
    ],
    ids=str,
)
def test_other_networks_are_left_to_torch(change):
    spec = SPECS["continuous"]
    config = resolve({"device": "cpu"} | change, spec)
    assert not fuses(config, spec)
