"""How much each part of a batch counts, beyond its importance weight."""

from collections.abc import Callable

import torch
from torch import Tensor

type Mean = Callable[[Tensor], Tensor]  # along the first axis, over the batch of all ranks

_LEAST_COSINE = 0.3
_FRESH_SHARE = 0.25  # of the targets' mean age, in which one loses a factor of e


def foreseen(consistency: Tensor, followed: Tensor, mean: Mean) -> Tensor:
    """From that loss, [steps, batch], to [positions, 1] weights with a mean of 1 over the steps.

    Where a latent has missed what chance brought, the replay's next action still answers to it,
    and the model would take that action for the cause of what follows.
    """
    sums, counts = mean(torch.stack([-(consistency * followed).T, followed.T.float()], 1))
    cosine = (sums / (counts + 1e-6)).clamp(min=_LEAST_COSINE)
    weights = torch.cat([cosine.new_ones(1), cosine**4])
    return (weights / weights[:-1].mean())[:, None]


def freshness(age: Tensor, mean: Mean) -> Tensor:
    """Of policy targets, with a mean of 1. Each is one search better than the policy of its day."""
    weights = torch.exp(-age / (1 + _FRESH_SHARE * mean(age)))
    return weights / mean(weights)
