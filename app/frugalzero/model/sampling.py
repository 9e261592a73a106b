"""Actions from the policy head's raw output, on the host. `distribution` has the losses.

The output is each continuous number's mean, then their spreads, and then a logit for each flag.
"""

import functools

import numpy as np

from frugalzero.spec import Array, Spec, centre_of, index_at

LIMIT = 0.999


def softplus(x: Array) -> Array:
    # Several times faster than `np.logaddexp`.
    return np.asarray(np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x))))


def mean(policy: Array, spec: Spec) -> Array:
    """Before the squashing."""
    return np.asarray(5 * np.tanh(policy[..., : spec.dimensions] / 5))


def spread(policy: Array, spec: Spec, min_std: float) -> Array:
    return softplus(policy[..., spec.dimensions : 2 * spec.dimensions] + 1) + min_std


def squash(drawn: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(np.tanh(drawn), -LIMIT), LIMIT))


def off_the_bounds(actions: Array, spec: Spec) -> Array:
    """Where the squashing can be undone."""
    limits = np.where(np.arange(spec.action_size) < spec.dimensions, LIMIT, 1).astype(np.float32)
    return np.asarray(actions.clip(-limits, limits))


def masked(policy: Array, legal: Array | None) -> Array:
    if legal is None:
        return policy
    policy = policy.copy()
    policy[:, policy.shape[1] - legal.shape[1] :][~legal] = -np.inf
    return policy


@functools.cache
def table(factors: tuple[int, ...]) -> tuple[Array, Array]:
    """As [factors, most values]: the flag of each value, and whether the factor has that value."""
    sizes, values = np.array(factors)[:, None], np.arange(max(factors))
    return np.cumsum(sizes, 0) - sizes + np.minimum(values, sizes - 1), values < sizes


def by_factor(policy: Array, spec: Spec) -> Array:
    """The logits as [..., factors, most values]."""
    flags, real = table(spec.factors)
    return np.where(real, policy[..., 2 * spec.dimensions + flags], -np.inf)


def chances(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def picked(logits: Array, shares: Array) -> Array:
    """For each factor, the value at this share, above 0, of its distribution."""
    below = chances(logits).cumsum(-1)
    return np.asarray((below < shares[..., None] * below[..., -1:]).sum(-1))


def joined(numbers: Array, indices: Array, spec: Spec) -> Array:
    centres = centre_of(indices, np.array(spec.factors))
    return np.concatenate([numbers, centres], -1, dtype=np.float32)


def flags_of(actions: Array, spec: Spec) -> Array:
    """[..., factors] the flags that these actions set."""
    if spec.discrete:
        return actions[..., None]
    sizes = np.array(spec.factors, np.int64)
    indices = index_at(actions[..., spec.dimensions :], sizes).astype(np.int64)
    return np.asarray(np.cumsum(sizes) - sizes + indices)


def allowed(actions: Array, legal: Array, spec: Spec) -> Array:
    return np.asarray(np.take_along_axis(legal, flags_of(actions, spec), -1).all(-1))


def favourite(policy: Array, spec: Spec, limit: float = 1.0) -> Array:
    if spec.discrete:
        return np.asarray(policy.argmax(-1))
    numbers: Array = np.minimum(np.maximum(np.tanh(mean(policy, spec)), -limit), limit)
    return joined(numbers, by_factor(policy, spec).argmax(-1), spec) if spec.factors else numbers


def neutral(spec: Spec, count: int, legal: Array | None) -> Array:
    """The first legal value of each choice, and the middle of each range."""
    even = np.zeros((count, 2 * spec.dimensions + spec.flags), np.float32)
    return favourite(masked(even, legal), spec)


def random(spec: Spec, count: int, legal: Array | None, rng: np.random.Generator) -> Array:
    """Even over the legal actions."""
    drawn = rng.uniform(-LIMIT, LIMIT, (count, spec.dimensions + spec.flags)).astype(np.float32)
    drawn = masked(drawn, legal)
    if spec.discrete:
        return np.asarray(drawn.argmax(1))
    numbers = drawn[:, : spec.dimensions]
    if not spec.factors:
        return numbers
    return joined(numbers, by_factor(np.hstack([numbers, drawn]), spec).argmax(-1), spec)
