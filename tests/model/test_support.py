import pytest
import torch

from frugalzero.model.support import Support, expand_scalar, squash_scalar


def test_h_of_three():
    assert squash_scalar(torch.tensor([3.0, -3.0])).tolist() == pytest.approx([1.003, -1.003])


def test_the_round_trip_holds_in_float32():
    x = torch.logspace(-3, 5, 400)
    x = torch.cat([x, -x])
    torch.testing.assert_close(expand_scalar(squash_scalar(x)), x, rtol=2e-6, atol=0)


@pytest.mark.parametrize("target", [-299.0, -1.0, 0.0, 0.3, 41.5, 299.0])
def test_the_loss_is_least_where_the_prediction_is_the_target(target):
    support = Support(51)
    support.span(-299, 299)
    logits = torch.zeros(51, requires_grad=True)
    loss, clamped = support.cross_entropy(logits, torch.tensor(target))
    two_hot = (1 / 51 - torch.autograd.grad(loss, logits)[0]).clamp(min=0)
    assert (two_hot > 1e-6).sum() <= 2
    assert support.decode(two_hot.log()).item() == pytest.approx(target, rel=1e-4, abs=1e-4)
    assert not clamped


def test_targets_outside_the_range_are_counted():
    support = Support(11)
    support.span(-2, 2)
    loss, clamped = support.cross_entropy(torch.zeros(3, 11), torch.tensor([-3.0, 1.0, 1e5]))
    assert clamped.tolist() == [True, False, True]
    assert loss.isfinite().all()
