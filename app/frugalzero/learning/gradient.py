"""All of an update but the optimizer's step, as one function of tensors: what gets compiled."""

from typing import NamedTuple

import torch
from torch import Tensor, distributed

from frugalzero.learning.level import follow
from frugalzero.learning.objective import Noise, Objective
from frugalzero.learning.optimizer import flattened
from frugalzero.learning.ranks import reduced
from frugalzero.replay.records import Batch

_SMALLEST_WEIGHT = 0.1


class Gradient(NamedTuple):
    """Where its norm is not finite, the errors and the metrics are NaN."""

    clipped: Tensor  # of all parameters, joined, and averaged over the ranks
    reached: tuple[bool, ...]  # by parameter: whether the loss depends on it
    spoilt: Tensor  # 1 if the norm is not finite, or else 0
    errors: Tensor  # [batch]
    metrics: Tensor  # joined, so that they return to the host in one copy
    metric_names: tuple[str, ...]


def gradient(objective: Objective, batch: Batch, noise: Noise) -> Gradient:
    largest = reduced(batch.weight.max(), "max") if objective.shared else batch.weight.max()
    batch = batch._replace(weight=(batch.weight / largest).clamp(min=_SMALLEST_WEIGHT))
    running = objective.network.running_statistics()
    before = [buffer.clone() for buffer in running]
    with torch.enable_grad():
        loss = objective(batch, noise)
    parameters = objective.parameters.values()
    trained = [each for each in parameters if each.requires_grad]
    found = dict(
        zip(trained, torch.autograd.grad(loss.total, trained, allow_unused=True), strict=True)
    )
    with torch.no_grad():
        joined = torch.cat([flattened(each, found.get(each)) for each in parameters])
        # Through the gradient, a loss that is not finite reaches every rank.
        joined = torch.where(loss.total.isfinite(), joined, torch.nan)
        if objective.shared:
            joined = reduced(joined) / distributed.get_world_size()
        norm = torch.linalg.vector_norm(joined)
        sound, metrics = norm.isfinite(), loss.metrics | {"loss/gradient_norm": norm}
        for buffer, old in zip(running, before, strict=True):
            buffer.copy_(torch.where(sound, buffer, old))
        follow(loss.level, sound, objective.network, objective.target)
        if objective.visits is not None and loss.tally is not None:
            objective.visits.keep(loss.tally, sound)
        return Gradient(
            joined / (norm / objective.settings.max_grad_norm).clamp(min=1),
            tuple(found.get(each) is not None for each in parameters),
            (~sound).float(),
            torch.where(sound, loss.errors, torch.nan),
            torch.where(sound, torch.stack(list(metrics.values())), torch.nan),
            tuple(metrics),
        )
