"""Where a vector's readings usually lie, so that a few wild ones cannot set its scale."""

from typing import NamedTuple

import numpy as np

from frugalzero.spec import Array

_MOST_ROWS = 512
_SETTLED = 200  # rows, from which a spread can be trusted
_WILD = 3  # a standard deviation of so many usual spreads comes from a few readings
_FAR = 10  # usual spreads
_LEAST_FADINGS = 8  # before far readings count as motion
_FADED = 3  # by this factor, the last far reading of a motion is under their geometric mean


class Usual(NamedTuple):
    sample: Array  # [rows, numbers] every `stride`th observation so far
    # [numbers] Three quarters of the readings that differ from their median lie within it. Once
    # settled it only grows, or an agent that holds still would make all motion look wild.
    spread: Array
    counts: Array  # [2] the observations so far, and the stride
    last: Array  # [streams, numbers] each one's newest observation
    # [4, numbers] How many readings were far, and the sum of their distances' logarithms; how many
    # were the last before a return, and how many of those had faded.
    far: Array

    @classmethod
    def empty(cls, numbers: int) -> "Usual":
        none = np.zeros((0, numbers), np.float32)
        return cls(none, np.zeros(numbers), np.array([0, 1]), none, np.zeros((4, numbers)))

    def including(self, vectors: Array, stream: Array) -> "Usual":
        return self._with_motion(vectors, stream)._sampling(vectors)

    def _with_motion(self, vectors: Array, stream: Array) -> "Usual":
        """What mostly rests, with some noise, is far from its usual spread whenever it moves.

        But a motion dies down, where a fault ends at its full size.
        """
        order = np.argsort(stream, kind="stable")
        vectors, stream = vectors[order], stream[order]
        last = np.pad(self.last, ((0, max(0, stream[-1] + 1 - len(self.last))), (0, 0)))
        edges = stream[1:] != stream[:-1]
        opens, closes = np.append(True, edges), np.append(edges, True)
        before = np.where(opens[:, None], last[stream], np.roll(vectors, 1, 0)).astype(np.float64)
        last[stream[closes]] = vectors[closes]
        if self.counts[0] < _SETTLED or not len(self.sample):
            return self._replace(last=last)
        middle, edge = np.median(self.sample, 0), _FAR * self.spread
        was, now = np.abs(before - middle), np.abs(vectors - middle)
        is_far = (edge > 0) & (was > edge)
        logs, returns = np.log(np.where(is_far, was, 1)), is_far & (now <= edge)
        faded = returns & (logs < self.far[1] / self.far[0].clip(1) - np.log(_FADED))
        far = self.far + np.sum([is_far, logs, returns, faded & (self.far[0] > 0)], 1)
        moves = (far[3] >= _LEAST_FADINGS) & (far[3] > far[2] / 2)
        spread = self.spread
        if moves.any():
            spread = np.maximum(spread, _quartile(self.sample, edge) * moves)
        return self._replace(spread=spread, last=last, far=far * ~moves)

    def _sampling(self, vectors: Array) -> "Usual":
        seen, stride = self.counts.tolist()
        sample = np.concatenate([self.sample, vectors[-seen % stride :: stride]], dtype=np.float32)
        if len(sample) == len(self.sample):
            return self._replace(counts=np.array([seen + len(vectors), stride]))
        while len(sample) > _MOST_ROWS:
            sample, stride = sample[::2], 2 * stride
        spread = _quartile(sample, 0)
        if seen >= _SETTLED:
            spread = np.maximum(spread, self.spread)
        counts = np.array([seen + len(vectors), stride])
        return self._replace(sample=sample, spread=spread, counts=counts)

    def tamed(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """Those moments, but for the numbers where wild readings have set them."""
        mean, variance = mean.copy(), variance.copy()
        spread = self.spread
        wild = np.flatnonzero((spread > 0) & (variance[: len(spread)] > (_WILD * spread) ** 2))
        if len(wild):
            mean[wild], variance[wild] = np.median(self.sample[:, wild], 0), spread[wild] ** 2
        return mean, variance


def _quartile(sample: Array, beyond: Array | float) -> Array:
    """The upper one, of the distances from the median that are larger than `beyond`."""
    distances = np.sort(np.abs(sample - np.median(sample, 0).astype(np.float64)), 0)
    rows = len(sample) - 1 - np.count_nonzero(distances > beyond, 0) // 4
    return np.asarray(distances[rows, np.arange(sample.shape[1])])
