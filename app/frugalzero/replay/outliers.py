"""Where a vector's readings usually lie, so that a few wild ones cannot set its scale."""

from typing import NamedTuple

import numpy as np

from frugalzero.spec import Array

_MOST_ROWS = 512
_SETTLED = 200  # rows, from which a spread can be trusted
_WILD = 3  # a standard deviation of so many usual spreads comes from a few readings


class Usual(NamedTuple):
    sample: Array  # [rows, numbers] every `stride`th observation so far
    # [numbers] Three quarters of the readings that differ from their median lie within it. Once
    # settled it only grows, or an agent that holds still would make all motion look wild.
    spread: Array
    counts: Array  # [2] the observations so far, and the stride

    @classmethod
    def empty(cls, numbers: int) -> "Usual":
        return cls(np.zeros((0, numbers), np.float32), np.zeros(numbers), np.array([0, 1]))

    def including(self, vectors: Array) -> "Usual":
        seen, stride = self.counts.tolist()
        sample = np.concatenate([self.sample, vectors[-seen % stride :: stride]], dtype=np.float32)
        if len(sample) == len(self.sample):
            return self._replace(counts=np.array([seen + len(vectors), stride]))
        while len(sample) > _MOST_ROWS:
            sample, stride = sample[::2], 2 * stride
        distances = np.sort(np.abs(sample - np.median(sample, 0).astype(np.float64)), 0)
        quartile = len(sample) - 1 - np.count_nonzero(distances, 0) // 4
        spread = distances[quartile, np.arange(sample.shape[1])]
        if seen >= _SETTLED:
            spread = np.maximum(spread, self.spread)
        return Usual(sample, spread, np.array([seen + len(vectors), stride]))

    def tamed(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """Those moments, but for the numbers where wild readings have set them."""
        mean, variance = mean.copy(), variance.copy()
        spread = self.spread
        wild = np.flatnonzero((spread > 0) & (variance[: len(spread)] > (_WILD * spread) ** 2))
        if len(wild):
            mean[wild], variance[wild] = np.median(self.sample[:, wild], 0), spread[wild] ** 2
        return mean, variance
