"""Exploration that fades: a bonus for what the model predicts badly, and some random actions.

The consistency loss already measures the miss, so the bonus takes no network and no pass of its
own.
"""

import torch
from torch import Tensor

from frugalzero.learning.ranks import reduced
from frugalzero.replay.records import Batch
from frugalzero.settings.schema import RlSettings

_CURIOUS_SHARE = 0.8  # of the updates; the rest learn the task's own rewards alone
_FIRST_RANDOM_SHARE, _RANDOM_SHARE_OF_RUN, _MOST_RANDOM_UPDATES = 0.7, 0.4, 9000
_LARGEST_SURPRISE = 4
_LONGEST_CREDIT = 10  # steps


def share_of_range(curiosity: float, gamma: float, update: int, total: int) -> float:
    """Of the value range, what a miss of twice the mean earns at this update."""
    left = max(0.0, 1 - update / max(1.0, _CURIOUS_SHARE * total))
    return curiosity * left * max(1 - gamma, 1e-3)


def random_share(curiosity: float, update: int, total: int) -> float:
    """Of the actions in training."""
    if not curiosity:
        return 0.0
    span = min(_RANDOM_SHARE_OF_RUN * total, _MOST_RANDOM_UPDATES)
    return _FIRST_RANDOM_SHARE * max(0.0, 1 - update / max(1.0, span))


def with_bonus(
    batch: Batch, consistency: Tensor, size: Tensor, rl: RlSettings, shared: bool
) -> Batch:
    """`consistency` is the loss, [steps, batch], and `size` is in the environment's units.

    The bonus has a mean of 0 at each step, so it pays neither for staying alive nor for dying.
    """
    followed = batch.real.T[:-1] & ~batch.absorbed.T[1:]
    miss = (1 + consistency).clip(min=0) ** 0.5 * followed
    totals, counts = miss.sum(1), followed.sum(1)
    if shared:
        totals, counts = reduced(totals), reduced(counts)
    totals += 1e-6
    miss *= counts[:, None]
    bonus = size * ((miss / totals[:, None] - 1).clip(max=_LARGEST_SURPRISE) * followed).T
    # The later steps of a TD sum are not predicted here, so its first one stands for them all.
    summed = min(rl.td_steps, _LONGEST_CREDIT) * torch.cat([bonus, bonus[:, -1:]], 1)
    return batch._replace(reward=batch.reward + bonus, td_return=batch.td_return + summed)
