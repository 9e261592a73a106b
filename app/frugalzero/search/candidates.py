"""Joint actions for a search that cannot list them all, as in Sampled MuZero."""

import math

import numpy as np
import torch

from frugalzero.model import sampling
from frugalzero.model.network import Network
from frugalzero.spec import Array

_FACTORS_DRAWN_EVENLY = 1.5  # in an exploring candidate, on average


def sample(
    network: Network,
    policy: Array,  # [nodes, 1 or candidates, the head's output]
    noise: Array,  # [nodes or 1, candidates, action size] standard normal
    reach: float = math.inf,  # caps the spread before the squashing
    wide_from: int | None = None,  # these candidates explore
    widening: float = 1.0,
) -> Array:
    spec = network.spec
    mean, std = sampling.mean(policy, spec), sampling.spread(policy, spec, network.settings.min_std)
    own, wide = noise[..., : spec.dimensions], slice(wide_from, None)
    drawn = mean + np.minimum(std, reach) * own
    if wide_from is not None:
        # Far out, the tanh maps every draw to a bound, and the policy could never come back.
        drawn[:, wide] = mean.clip(-reach, reach) + np.minimum(std * widening, reach) * own[:, wide]
    if not spec.factors:
        return sampling.squash(drawn)
    shares = torch.special.ndtr(torch.from_numpy(noise[..., spec.dimensions :])).numpy().clip(1e-7)
    logits = sampling.by_factor(policy, spec)
    indices = sampling.picked(logits, shares)
    if wide_from is not None:
        indices[:, wide] = sampling.picked(_widened(logits), shares[:, wide])
    return sampling.joined(sampling.squash(drawn), indices, spec)


def _widened(logits: Array) -> Array:
    """A factor or two are drawn evenly, so that a value which the policy has dropped can return.

    With more, the others' losses would hide the gain.
    """
    share, legal = min(1.0, _FACTORS_DRAWN_EVENLY / logits.shape[-2]), logits > -np.inf
    even = legal / legal.sum(-1, keepdims=True)
    return np.asarray(np.log((1 - share) * sampling.chances(logits) + share * even))
