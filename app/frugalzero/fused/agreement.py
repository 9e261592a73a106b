"""Whether the fused code still computes what the torch code does, which anyone may have edited."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from frugalzero.fused.objective import FusedObjective
from frugalzero.learning.objective import Loss, Noise, Objective
from frugalzero.model.network import Network
from frugalzero.replay.records import Batch
from frugalzero.settings.schema import RlSettings, TrainSettings
from frugalzero.spec import Array

_OF_A_VALUE, _NEAR_ZERO = 1e-3, 1e-4  # some hundred times what rounding makes
_OF_THE_GRADIENT = 5e-3  # rounding can put a unit on the other side of its activation's kink


@torch.no_grad()
def perturbed(network: Network, seed: int) -> Network:
    """A copy in which every layer matters. Heads that start at zero hide all before them."""
    network, generator = copy.deepcopy(network), torch.Generator().manual_seed(seed)
    for tensor in network.parameters():
        spread = 0.5 / math.sqrt(tensor.shape[-1] if tensor.dim() else 1)
        tensor.add_(torch.randn(tensor.shape, generator=generator), alpha=spread)
    return network


def differ(found: Tensor | Array, expected: Tensor | Array, share: float = _OF_A_VALUE) -> bool:
    """Results that are both not finite agree: that update is skipped either way."""
    found, expected = np.asarray(found, np.float64), np.asarray(expected, np.float64)
    if not (np.isfinite(found).all() and np.isfinite(expected).all()):
        return bool(np.isfinite(found).all() or np.isfinite(expected).all())
    return bool(np.linalg.norm(found - expected) > share * np.linalg.norm(expected) + _NEAR_ZERO)


def difference(
    network: Network, train: TrainSettings, rl: RlSettings, batch: Batch, noise: Noise
) -> str | None:
    """In what the fused objective differs from the plain one on this batch, if in anything."""
    online, target = perturbed(network, 0), perturbed(network, 1).eval()
    if not all(parameter.requires_grad for parameter in online.parameters()):
        return "its frozen weights"
    expected, gradient = _run(Objective(online, target, train, rl), batch, noise)
    try:
        found, fused_gradient = _run(FusedObjective(online, target, train, rl), batch, noise)
    except Exception as error:  # whatever an edit has broken
        return f"its layers ({error})"
    for name in expected.metrics | found.metrics:
        if name not in expected.metrics.keys() & found.metrics.keys():
            return name
        if differ(found.metrics[name].detach(), expected.metrics[name].detach()):
            return name
    if differ(found.total.detach(), expected.total.detach()):
        return "the loss"
    if differ(found.errors, expected.errors):
        return "the priorities"
    return "the gradient" if differ(fused_gradient, gradient, _OF_THE_GRADIENT) else None


def _run(objective: torch.nn.Module, batch: Batch, noise: Noise) -> tuple[Loss, Tensor]:
    loss = objective(batch, noise)
    weights = list(objective.parameters())
    gradients: Sequence[Tensor] = torch.autograd.grad(loss.total, weights, materialize_grads=True)
    return loss, torch.cat([gradient.flatten() for gradient in gradients])
