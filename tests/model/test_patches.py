import numpy as np
import pytest
import torch
from support import configure

from frugalzero.errors import Refused
from frugalzero.learning.learner import Learner
from frugalzero.model.network import Network
from frugalzero.replay.synthetic import episode
from frugalzero.roles.ledger import Ledger
from frugalzero.settings.sections import for_learner, for_network
from frugalzero.spec import Part, Spec

IMAGE = Part("image0", "image", (1, 60, 90))
MIXED = Spec((Part("vector", "vector", (2,)), IMAGE, Part("grid0", "grid", (2, 4, 5))), True, 3)


def adapted(spec, shipment):
    config = configure(spec)
    learner = Learner(for_learner(config), spec, "cpu")
    learner.adapt(Ledger.new(config, spec).statistics.including(shipment, 0.99))
    return learner.network


def test_each_part_is_standardised_by_its_own_statistics():
    shipment = episode(configure(MIXED), MIXED, 200, np.random.default_rng(0))
    for observations in (shipment.first, shipment.observation):
        observations["grid0"] = 7 + 3 * observations["grid0"]
    network = adapted(MIXED, shipment)
    _, image, grid = MIXED.parts
    assert network.vector_std.numpy() == pytest.approx(1, abs=0.2)
    assert network.scales_of(grid).mean((1, 2, 3)).tolist() == pytest.approx([7, 3], abs=0.2)
    assert network.scales_of(image).shape == (2, 1, 20, 30)
    assert network.scales_of(image)[0].numpy() == pytest.approx(127.5, abs=10)


def test_a_still_background_vanishes_and_a_dot_stands_out():
    spec, rng = Spec((IMAGE,), True, 3), np.random.default_rng(0)
    shipment = episode(configure(spec), spec, 90, rng)
    frames = shipment.observation["image0"]
    frames[:] = shipment.first["image0"][:] = rng.integers(100, size=IMAGE.shape)
    frames[np.arange(90), 0, 10, np.arange(90)] = 255
    target = adapted(spec, shipment).decoder_target({"image0": torch.from_numpy(frames[40:41])})
    patches = target.view(7, 10)
    assert divmod(int(patches.argmax()), 10) == (1, 4)
    assert patches[3:].abs().max() < 1e-2 * patches.max()


@pytest.mark.parametrize("shape", [(1, 3, 3), (4, 10, 10), (1, 3, 200), (3, 210, 160)], ids=str)
def test_every_corner_of_an_image_reaches_the_latent(shape):
    spec = Spec((Part("image0", "image", shape),), True, 3)
    stacks = torch.zeros(5, 2, *shape, dtype=torch.uint8)
    stacks[[1, 2, 3, 4], 0, -1, [0, 0, -1, -1], [0, -1, 0, -1]] = 255
    blank, *marked = Network(for_network(configure(spec)), spec).represent({"image0": stacks})
    assert not any(torch.equal(latent, blank) for latent in marked)


def test_an_encoder_of_ones_own_gets_the_frames_as_before():
    config = configure(MIXED, encoder__factory="mine.py:Encoder")
    assert (config.model.patches, config.env.n_stack) == (False, 4)
    with pytest.raises(Refused, match=r"Use model\.patches=auto"):
        configure(MIXED, encoder__factory="mine.py:Encoder", model__patches=True)
