"""What follows the value targets as a whole, faster than the weights could."""

from typing import NamedTuple

import torch
from torch import Tensor

from frugalzero.learning.targets import first_values
from frugalzero.learning.weighting import Mean
from frugalzero.model.network import Network
from frugalzero.replay.records import Batch

# Bootstrapping alone moves all values together by only 1 - gamma of the way in each renewal.
_DRIFT_RATE = 0.5


class Level(NamedTuple):
    """Of the start positions' value targets, over all ranks."""

    mean: Tensor
    drift: Tensor  # its lead over that of the target network's values
    squares: Tensor  # [2] their variance, and the mean square of the value's errors


def measured(targets: Tensor, errors: Tensor, batch: Batch, target: Network, mean: Mean) -> Level:
    total, share = mean(torch.stack([batch.weight * targets, batch.weight], 1))
    before = first_values(batch, target) if target.follows_level else targets
    rows = torch.stack([targets - before, (targets - total / share) ** 2, errors**2], 1)
    means = mean(batch.weight[:, None] * rows) / share
    return Level(total / share, means[0], means[1:])


def follow(level: Level, sound: Tensor, network: Network, target: Network) -> None:
    mean, drift, squares = (torch.where(sound, each, torch.nan) for each in level)
    network.follow_flatness(squares[0])
    if network.follows_level:
        network.follow_level(mean, squares)
        for each in (network, target):
            each.shift_values(_DRIFT_RATE * drift)
