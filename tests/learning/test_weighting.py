import pytest
import torch

from frugalzero.learning.weighting import foreseen, freshness


def mean(rows):
    return rows.mean(0)


def weights_for(cosines, followed=True):
    losses = -torch.tensor(cosines)[:, None].repeat(1, 2)
    known = torch.tensor([[True, followed]] * len(cosines))
    return foreseen(losses.masked_fill(~known, 9), known, mean)[:, 0].tolist()


@pytest.mark.parametrize("followed", [True, False])
def test_a_world_that_is_foreseen_trains_every_step_alike(followed):
    assert weights_for([1.0, 1.0, 1.0], followed) == pytest.approx([1] * 4, abs=1e-4)


def test_after_a_surprise_the_first_step_takes_nearly_all_the_weight():
    first, *later = weights_for([0.0, 0.0, 0.0])
    assert first > 2.9 and all(0 < each < 0.05 for each in later)


def test_fresh_targets_count_more_and_all_together_as_much_as_before():
    weights = freshness(torch.arange(600.0), mean)
    assert weights.mean().item() == pytest.approx(1) and weights[:150].sum() > 0.8 * 600
    assert freshness(torch.zeros(3), mean).tolist() == [1, 1, 1]
