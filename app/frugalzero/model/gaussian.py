"""The continuous policy: a Gaussian squashed by tanh. `policy` is the head's raw output."""

import math

import torch
from torch import Tensor
from torch.nn import functional

HALF_LOG_TAU = 0.5 * math.log(math.tau)


def parameters(policy: Tensor, min_std: float) -> tuple[Tensor, Tensor]:
    """Mean and spread before the squashing."""
    x, y = policy.float().chunk(2, -1)
    return 5 * torch.tanh(x / 5), functional.softplus(y + 1) + min_std


def mode(policy: Tensor) -> Tensor:
    return parameters(policy, 0.0)[0].tanh()


def negative_log_likelihood(mean: Tensor, std: Tensor, actions: Tensor, weights: Tensor) -> Tensor:
    """Of `actions` [..., candidates, size] under `weights` [..., candidates] that sum to 1.

    It is taken before the squashing, whose share does not depend on the policy. It depends on the
    candidates only through two moments, so the gradient never passes through them one by one.
    """
    unsquashed, weights = 0.5 * ((1 + actions) / (1 - actions)).log(), weights[..., None]
    centre = (weights * unsquashed).sum(-2)
    variance = (weights * (unsquashed - centre[..., None, :]).square()).sum(-2)
    distance = (variance + (mean - centre).square()) / std.square()
    return (0.5 * distance + std.log() + HALF_LOG_TAU).sum(-1)


def entropy(mean: Tensor, std: Tensor, noise: Tensor) -> Tensor:
    """Estimated from one reparameterised sample."""
    drawn = torch.addcmul(mean, std, noise)
    log_slope = 2 * (math.log(2) - drawn - functional.softplus(-2 * drawn))
    return (std.log() + log_slope + (HALF_LOG_TAU + 0.5)).sum(-1)
