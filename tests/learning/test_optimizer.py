import pytest
import torch
from support import configure
from updates import metrics_of_an_update, workload

from frugalzero.learning.learner import Learner
from frugalzero.learning.optimizer import Optimizer, learning_rate
from frugalzero.settings.sections import for_learner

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
def test_steps_equal_those_of_torchs_optimizer_and_spare_weights_without_a_gradient(kind):
    ours, theirs = (torch.linspace(-1, 1, 6, requires_grad=True) for _ in range(2))
    unused = torch.ones(2, requires_grad=True)
    optimizer = Optimizer(
        {"unused": unused, "ours": ours}, configure(optimizer__type=kind).optimizer
    )
    extra = {"momentum": 0.9} if kind == "SGD" else {}
    reference = getattr(torch.optim, kind)([theirs], lr=0.1, weight_decay=0.1, **extra)
    for size in (5, 0.1, 3):
        gradient, theirs.grad = (size * (w.detach() + 0.3) for w in (ours, theirs))
        gradient = torch.cat([torch.zeros(2), gradient])
        optimizer.step(gradient * torch.nan, (False, True), torch.tensor(1.0), 0.1)
        optimizer.step(gradient, (False, True), torch.tensor(0.0), 0.1)
        reference.step()
    torch.testing.assert_close(ours, theirs)
    assert (unused == 1).all()


@pytest.mark.parametrize("limit", [0.01, 1e6])
def test_a_gradient_is_shortened_only_past_the_limit(limit):
    values = {"train.max_grad_norm": limit, "optimizer.type": "SGD", "optimizer.weight_decay": 0.0}
    config, spec, batches = workload("compact", **values)
    learner = Learner(for_learner(config), spec, "cpu")
    norm = metrics_of_an_update(learner, batches[0])["loss/gradient_norm"]
    taken = torch.cat([torch.tensor(x).flatten() for x in learner.optimizer.state().values()])
    assert norm > 0.01 and taken.norm().item() == pytest.approx(min(norm, limit), rel=1e-4)


def test_off_the_cpu_each_weight_starts_where_cudas_kernels_can_read_it():
    weights = [torch.empty(shape, device="meta") for shape in ((3,), (5, 1), (4, 2), (1,), (2,))]
    Optimizer({str(n): each for n, each in enumerate(weights)}, configure().optimizer)
    assert [4 * each.storage_offset() for each in weights] == [0, 16, 48, 80, 96]
