import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from frugalzero.model.support import RawSupport, SquashedSupport, expand_scalar, squash_scalar


def test_h_of_three():
    assert squash_scalar(torch.tensor([3.0, -3.0])).tolist() == pytest.approx([1.003, -1.003])


def test_the_round_trip_holds_in_float32():
    x = torch.logspace(-3, 5, 400)
    x = torch.cat([x, -x])
    torch.testing.assert_close(expand_scalar(squash_scalar(x)), x, rtol=2e-6, atol=0)


@pytest.mark.parametrize("target", [-299.0, -1.0, 0.0, 0.3, 41.5, 299.0])
def test_the_loss_is_least_where_the_prediction_is_the_target(target):
    support = SquashedSupport(51)
    support.span(-299, 299)
    logits = torch.zeros(51, requires_grad=True)
    loss, clamped = support.loss(logits, torch.tensor(target))
    two_hot = (1 / 51 - torch.autograd.grad(loss, logits)[0]).clamp(min=0)
    assert (two_hot > 1e-6).sum() <= 2
    assert support.decode(two_hot.log()).item() == pytest.approx(target, rel=1e-4, abs=1e-4)
    assert not clamped


@pytest.mark.parametrize("kind", [SquashedSupport, RawSupport])
def test_targets_outside_the_range_are_counted(kind):
    support = kind(11)
    support.span(-2, 2)
    loss, clamped = support.loss(torch.zeros(3, 11), torch.tensor([-3.0, 1.0, 1e5]))
    assert clamped.tolist() == [True, False, True]
    assert loss.isfinite().all()


def unbounded(bins=101):
    support = RawSupport(bins)
    support.span_all(1.0, 100)
    return support


@given(
    st.lists(st.floats(-1e7, 1e7, width=32), min_size=1, max_size=20), st.sampled_from([51, 100])
)
def test_the_best_prediction_for_many_targets_is_their_mean(targets, bins):
    support, targets = unbounded(bins), torch.tensor(targets)
    logits = (-support.prior).requires_grad_()
    loss, clamped = support.loss(logits, targets)
    best = 1 / bins - torch.autograd.grad(loss.mean(), logits)[0]
    found = support.decode(torch.where(best > 1e-6, best, 0).log() - support.prior)
    assert found.item() == pytest.approx(
        targets.mean().item(), abs=1e-3 * (1 + targets.abs().max().item())
    )
    assert not clamped.any()


def test_far_bins_do_not_rule_an_untrained_prediction():
    logits = torch.randn(1000, 101, generator=torch.Generator().manual_seed(0))
    assert unbounded().decode(0 * logits).abs().max() < 1e-4
    assert unbounded().decode(logits).abs().max() < 50
