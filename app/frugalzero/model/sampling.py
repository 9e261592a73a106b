"""Actions from the policy head's raw output, on the host. `gaussian` has the losses."""

import numpy as np

from frugalzero.spec import Array

LIMIT = 0.999


def softplus(x: Array) -> Array:
    # Several times faster than `np.logaddexp`.
    return np.asarray(np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x))))


def mean(policy: Array) -> Array:
    """Before the squashing."""
    return np.asarray(5 * np.tanh(policy[..., : policy.shape[-1] // 2] / 5))


def parameters(policy: Array, min_std: float) -> tuple[Array, Array]:
    """Mean and spread before the squashing."""
    return mean(policy), softplus(policy[..., policy.shape[-1] // 2 :] + 1) + min_std


def masked(logits: Array, legal: Array | None) -> Array:
    return logits if legal is None else np.where(legal, logits, np.float32(-np.inf))


def favourite(policy: Array, discrete: bool) -> Array:
    return np.asarray(policy.argmax(1) if discrete else np.tanh(mean(policy)))


def squash(drawn: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(np.tanh(drawn), -LIMIT), LIMIT))
