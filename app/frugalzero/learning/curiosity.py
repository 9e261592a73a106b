"""Exploration that fades: spells that seek rare states, and some random actions.

A head of its own learns how rare the states ahead are. So rewards, values and the policy stay
those of the task, and no cost on the way can outweigh the bonus.
"""

import torch
from torch import Tensor

from frugalzero.model.network import Network

_CURIOUS_SHARE_OF_RUN, _MOST_CURIOUS = 0.8, 0.9
_FIRST_RANDOM_SHARE, _RANDOM_SHARE_OF_RUN, _MOST_RANDOM_UPDATES = 0.7, 0.4, 4000
_OTHER_ACTIONS = 2
_HOPE, _HOPE_WEIGHT = 0.5, 0.1


def curious_share(curiosity: float, update: int, total: int) -> float:
    """Of the spells that are played at this update. Its mean over the run is `curiosity`."""
    left = max(0.0, 1 - update / max(1.0, _CURIOUS_SHARE_OF_RUN * total))
    return min(_MOST_CURIOUS, 2 * curiosity / _CURIOUS_SHARE_OF_RUN * left)


def random_share(curiosity: float, update: int, total: int) -> float:
    """Of the actions in the other spells."""
    if not curiosity:
        return 0.0
    span = min(_RANDOM_SHARE_OF_RUN * total, _MOST_RANDOM_UPDATES)
    return _FIRST_RANDOM_SHARE * max(0.0, 1 - update / max(1.0, span))


def bonus_loss(
    network: Network,
    target: Network,
    predicted: Tensor,  # [steps * batch, ...] the latent after each step
    seen: Tensor,  # the same, of the real observations
    embedded: Tensor,  # [steps, batch, ...] the actions
    followed: Tensor,  # [steps, batch]
    bonus: Tensor,  # [steps, batch]
) -> Tensor:
    """At each step. What is to come is the best of the replay's way and of other rows' actions."""
    with torch.no_grad():
        bound = 1 / (1 - network.bonus_discount)
        others = torch.cat([embedded.roll(1 + n, 1) for n in range(_OTHER_ACTIONS)]).flatten(0, 1)
        after = target.dynamics(torch.cat([seen] * _OTHER_ACTIONS), others)
        tried = target.novelty(after).view(-1, *followed.shape)
        best = tried.amax(0).clamp(-bound, bound) * followed
        sums = [best[-1]]
        for step in reversed(range(1, len(best))):
            taken = bonus[step] + network.bonus_discount * sums[0]
            other = best[step - 1]
            sums.insert(0, torch.where(followed[step], taken.clamp(min=other), other))
    into, future = network.bonus(predicted.detach()).unflatten(1, followed.shape)
    loss: Tensor = (future - torch.stack(sums)).square() + (into - bonus).square()
    # Only data can bring an action's promise down, so one that was never taken looks best.
    hope = (network.novelty(after).view_as(tried) - (best + _HOPE)).square().mean(0) * followed
    return loss + _HOPE_WEIGHT * hope
