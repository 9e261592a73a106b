import pytest
import torch
from support import configure

from frugalzero.learning.optimizer import Optimizer, learning_rate

BUDGET = {"train__training_steps": 1000, "optimizer__lr": 0.2, "optimizer__lr_warm_up": 0.01}


def rate(config, update):
    return learning_rate(config.optimizer, update, config.online_updates, config.total_updates)


def test_the_rate_warms_up_and_steps_down():
    config = configure(optimizer__lr_decay_type="none", optimizer__lr_decay_steps=500, **BUDGET)
    rates = [rate(config, update) for update in (0, 4, 10, 509, 510)]
    assert rates == pytest.approx([0.02, 0.1, 0.2, 0.2, 0.02])


def test_cosine_ends_with_the_offline_steps():
    config = configure(optimizer__lr_decay_type="cosine", train__offline_ratio=0.21, **BUDGET)
    assert [rate(config, n) for n in (10, 610, 1210)] == pytest.approx([0.2, 0.1, 0])


@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW"])
def test_steps_equal_those_of_torchs_optimizer_after_clipping_and_spare_weights_without_a_gradient(
    kind,
):
    ours, theirs = (torch.linspace(-1, 1, 6, requires_grad=True) for _ in range(2))
    frozen, unused = torch.ones(3), torch.ones(2, requires_grad=True)
    optimizer = Optimizer([frozen, unused, ours], configure(optimizer__type=kind).optimizer, 5)
    extra = {"momentum": 0.9} if kind == "SGD" else {}
    reference = getattr(torch.optim, kind)([theirs], lr=0.1, weight_decay=0.01, **extra)
    for size in (100, 0.1, 30):
        ours.grad, theirs.grad = (size * (w.detach() + 0.3) for w in (ours, theirs))
        optimizer.step(0.1)
        torch.nn.utils.clip_grad_norm_([theirs], 5)
        reference.step()
    torch.testing.assert_close(ours, theirs)
    assert (frozen == 1).all() and (unused == 1).all()
