import pytest
import torch
from support import configure, same

from frugalzero.learning.optimizer import Optimizer
from frugalzero.learning.soap import Soap

SOUND, SPOILT = torch.tensor(0.0), torch.tensor(1.0)


class Regression:
    """Its inputs share one direction that is thirty times larger than the rest."""

    def __init__(self, kind, shape=(6, 12), decay=0.0):
        self.generator = torch.Generator().manual_seed(0)
        self.truth, self.mixing = self.drawn(*shape), torch.eye(shape[1]) + 30 / shape[1]
        self.named = {"frozen": torch.ones(3, 3), "matrix": torch.zeros(shape)}
        self.optimizer = kind(self.named, configure(optimizer__weight_decay=decay).optimizer)

    def drawn(self, *shape):
        return torch.randn(shape, generator=self.generator)

    def learn(self, steps, first=0):
        for step in range(first, steps):
            inputs = self.drawn(32, len(self.mixing)) @ self.mixing
            gradient = (self.named["matrix"] - self.truth) @ inputs.T @ inputs / 32
            joined = torch.cat([torch.zeros(9), gradient.flatten()])
            self.optimizer.step(joined, (False, True), SOUND, 0.03 * (1 - step / 2000))
        return float((self.named["matrix"] - self.truth).norm() / self.truth.norm())


def test_it_learns_what_lies_beside_a_far_larger_direction_where_adam_does_not():
    assert Regression(Soap).learn(2000) < 0.02
    assert Regression(Optimizer).learn(2000) > 0.3


@pytest.mark.parametrize("shape", [(1, 12), (300, 12)])
def test_a_side_too_short_or_too_long_to_turn_is_learnt_too(shape):
    assert Regression(Soap, shape).learn(2000) < 0.05


def test_weights_decay_unless_the_loss_has_not_reached_them():
    task = Regression(Soap, decay=0.5)
    task.named["matrix"].fill_(1)
    task.optimizer.step(torch.zeros(81), (False, True), SOUND, 0.1)
    assert (task.named["frozen"] == 1).all()
    torch.testing.assert_close(task.named["matrix"], torch.full((6, 12), 0.95))


def test_spoilt_gradients_move_nothing_and_leave_it_able_to_learn():
    task = Regression(Soap, decay=0.001)
    task.learn(10)
    before = task.named["matrix"].clone()
    for _ in range(60):
        task.optimizer.step(torch.full((81,), torch.nan), (True, True), SPOILT, 0.1)
    assert torch.equal(task.named["matrix"], before)
    assert task.learn(2000, first=10) < 0.05


def test_it_goes_on_bit_for_bit_from_its_state():
    whole, resumed = Regression(Soap), Regression(Soap)
    whole.learn(45)
    resumed.optimizer.restore(whole.optimizer.state())
    resumed.named["matrix"].copy_(whole.named["matrix"])
    resumed.generator.set_state(whole.generator.get_state())
    assert whole.learn(100, first=45) == resumed.learn(100, first=45)
    assert same(whole.optimizer.state(), resumed.optimizer.state())
