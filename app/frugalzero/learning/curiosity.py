"""Exploration that fades: a bonus for what the model predicts badly, and some random actions.

The consistency loss already measures the miss. A head of its own learns the bonus and its future
sum, so that rewards and values stay true, and an evaluation can do without it.
"""

import torch
from torch import Tensor

from frugalzero.learning.ranks import reduced
from frugalzero.model.network import Network

_CURIOUS_SHARE = 0.8  # of the updates; the rest learn the task's own rewards alone
_FIRST_RANDOM_SHARE, _RANDOM_SHARE_OF_RUN, _MOST_RANDOM_UPDATES = 0.7, 0.4, 9000
_LARGEST_SURPRISE = 4
_LARGEST_DISCOUNT = 0.9  # of bonuses to come; with a longer horizon, their estimate can run away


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


def surprise(consistency: Tensor, followed: Tensor, shared: bool) -> Tensor:
    """From that loss, [steps, batch], where an observation has `followed`.

    It has a mean of 0 at each step, so it pays neither for staying alive nor for dying.
    """
    miss = (1 + consistency).clip(min=0) ** 0.5 * followed
    totals, counts = miss.sum(1), followed.sum(1)
    if shared:
        totals, counts = reduced(totals), reduced(counts)
    ratio = miss * (counts / (totals + 1e-6))[:, None]
    return (ratio - 1).clip(max=_LARGEST_SURPRISE) * followed


def bonus_loss(
    network: Network, target: Network, latents: Tensor, bonus: Tensor, followed: Tensor
) -> Tensor:
    """At each step. `latents` is [positions, batch, ...], and the others are [steps, batch]."""
    latents, discount = latents.detach(), min(network.gamma, _LARGEST_DISCOUNT)
    step, future = network.bonus(latents.flatten(0, 1)).unflatten(1, latents.shape[:2])
    with torch.no_grad():
        bound = _LARGEST_SURPRISE / (1 - discount)
        sums = [target.bonus(latents[-1])[1].clamp(-bound, bound)]
        for each, goes_on in zip(bonus.unbind()[::-1], followed.unbind()[::-1], strict=True):
            sums.append(goes_on * (each + discount * sums[-1]))
    miss: Tensor = future[:-1] - torch.stack(sums[:0:-1])
    return miss.square() + torch.square(step[1:] - bonus)
