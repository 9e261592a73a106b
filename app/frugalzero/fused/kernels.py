"""What happens between the matrix products. Arrays are float32, contiguous and [n, width]."""

import numpy as np

from frugalzero.jit import njit
from frugalzero.spec import Array

# Sums may be reordered, so that they vectorise. What is not finite must still spread.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
f32 = np.float32
_ZERO, _HALF, _ONE, _THREE, _SIXTH = f32(0), f32(0.5), f32(1), f32(3), f32(1 / 6)


@kernel
def add_bias(x: Array, bias: Array) -> None:
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            x[i, j] += bias[j]


@kernel
def sum_rows(x: Array, total: Array) -> None:
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            total[j] += x[i, j]


@kernel
def standardise(frames: Array, rows: Array, mean: Array, std: Array, most: float) -> Array:
    """Of these rows of `frames`."""
    out, bound = np.empty((len(rows), frames.shape[1]), np.float32), f32(most)
    for i, row in enumerate(rows):
        for j in range(frames.shape[1]):
            out[i, j] = min(max((frames[row, j] - mean[j]) / std[j], -bound), bound)
    return out


@kernel
def hardswish(x: Array, out: Array) -> None:
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] * min(max(x[i, j] * _SIXTH + _HALF, _ZERO), _ONE)


@kernel
def hardswish_back(x: Array, gradient: Array) -> None:
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            slope = x[i, j] * (_SIXTH + _SIXTH) + _HALF
            slope = _ZERO if x[i, j] <= -_THREE else slope
            gradient[i, j] *= _ONE if x[i, j] >= _THREE else slope


@kernel
def layer_norm(
    x: Array, weight: Array, bias: Array, epsilon: float, out: Array, gains: Array
) -> None:
    """Leaves `x` normalised, and in `gains` the factor that did it."""
    share = f32(1 / x.shape[1])
    for i in range(x.shape[0]):
        total = squares = _ZERO
        for j in range(x.shape[1]):
            total += x[i, j]
        mean = total * share
        for j in range(x.shape[1]):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        gains[i] = gain = _ONE / np.sqrt(squares * share + f32(epsilon))
        for j in range(x.shape[1]):
            x[i, j] = (x[i, j] - mean) * gain
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] * weight[j] + bias[j]


@kernel
def layer_norm_back(
    normal: Array, gains: Array, weight: Array, gradient: Array, of_weight: Array
) -> None:
    share = f32(1 / normal.shape[1])
    for i in range(normal.shape[0]):
        total = along = _ZERO
        for j in range(normal.shape[1]):
            of_weight[j] += gradient[i, j] * normal[i, j]
        for j in range(normal.shape[1]):
            total += gradient[i, j] * weight[j]
            along += gradient[i, j] * weight[j] * normal[i, j]
        mean, slope, gain = total * share, along * share, gains[i]
        for j in range(normal.shape[1]):
            gradient[i, j] = (gradient[i, j] * weight[j] - mean - normal[i, j] * slope) * gain


@kernel
def subtract_largest(logits: Array) -> None:
    for i in range(logits.shape[0]):
        largest = logits[i, 0]
        for j in range(logits.shape[1]):
            largest = max(largest, logits[i, j])
        for j in range(logits.shape[1]):
            logits[i, j] -= largest


@kernel
def decode(exp_logits: Array, points: Array, out: Array) -> None:
    """As `Support.decode`, from the exponentials of the logits."""
    for i in range(exp_logits.shape[0]):
        total = moment = _ZERO
        for j in range(exp_logits.shape[1]):
            total += exp_logits[i, j]
            moment += exp_logits[i, j] * points[j]
        size = abs(moment / total)
        root = size / (np.sqrt(0.001 * size + 0.501**2) + 0.501)
        out[i] = np.copysign(root * (root + 2), moment)


@kernel
def cross_entropy(
    logits: Array, exp_logits: Array, position: Array, weight: Array, losses: Array
) -> None:
    """Against targets at a `position` among the bins. `exp_logits` becomes the gradient."""
    last = exp_logits.shape[1] - 1
    for i in range(exp_logits.shape[0]):
        total = _ZERO
        for j in range(exp_logits.shape[1]):
            total += exp_logits[i, j]
        below = min(int(position[i]), last - 1) if position[i] > 0 else 0
        upper = position[i] - f32(below)
        lower = _ONE - upper
        losses[i] = np.log(total) - lower * logits[i, below] - upper * logits[i, below + 1]
        factor = weight[i] / total
        for j in range(exp_logits.shape[1]):
            exp_logits[i, j] *= factor
        exp_logits[i, below] -= weight[i] * lower
        exp_logits[i, below + 1] -= weight[i] * upper


@kernel
def squared_error(guess: Array, seen: Array, weight: Array, losses: Array) -> None:
    """The mean of each row. Turns `guess` into the weighted gradient."""
    share = f32(1 / guess.shape[1])
    for i in range(guess.shape[0]):
        total, factor = _ZERO, (share + share) * weight[i]
        for j in range(guess.shape[1]):
            miss = guess[i, j] - seen[i, j]
            total += miss * miss
            guess[i, j] = factor * miss
        losses[i] = total * share


@kernel
def negative_cosine(
    guess: Array,
    seen: Array,
    centre: Array,
    epsilon: float,
    weight: Array,
    losses: Array,
    gradient: Array,
) -> None:
    """Adds the weighted gradient with respect to `guess`."""
    for i in range(guess.shape[0]):
        product, ours, theirs = _ZERO, f32(epsilon), f32(epsilon)
        for j in range(guess.shape[1]):
            g, s = guess[i, j] - centre[j], seen[i, j] - centre[j]
            product += g * s
            ours += g * g
            theirs += s * s
        inverse = _ONE / np.sqrt(ours * theirs)
        losses[i] = -product * inverse
        towards, away = weight[i] * inverse, weight[i] * product * inverse / ours
        for j in range(guess.shape[1]):
            gradient[i, j] += away * (guess[i, j] - centre[j]) - towards * (seen[i, j] - centre[j])
