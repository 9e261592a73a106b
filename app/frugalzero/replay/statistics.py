"""Running statistics of all data, from which observations and rewards are scaled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frugalzero.model.thumbnails import thumbnail
from frugalzero.replay.records import Shipment
from frugalzero.spec import Array, Observation


@dataclass(frozen=True)
class Statistics:
    count: int
    mean: Array  # [numbers] the vector's, the grids' cells, and then any thumbnails' pixels
    variance: Array  # [numbers]
    rewarded: int = 0  # transitions whose reward was not 0
    reward_squares: float = 0.0
    largest_reward: float = 0.0  # in size
    # Each environment's discounted sum of its rewards so far, newest first, since a termination.
    returns: Sequence[float] = ()
    largest_return: float = 0.0  # in size, of those

    @classmethod
    def empty(cls, numbers: int) -> "Statistics":
        return cls(0, np.zeros(numbers), np.zeros(numbers))

    @property
    def typical_reward(self) -> float:
        """The root mean square of the rewards that were not 0."""
        return float(np.sqrt(self.reward_squares / self.rewarded))

    def including(self, shipment: Shipment, discount: float) -> "Statistics":
        reward = shipment.reward.astype(np.float64)
        observations = shipment.first, shipment.observation
        vectors = np.concatenate([_numbers(each, len(self.mean)) for each in observations])
        count = self.count + len(vectors)
        share = len(vectors) / count
        shift = vectors.mean(0) - self.mean
        return Statistics(
            count,
            self.mean + share * shift,
            (1 - share) * (self.variance + share * shift**2) + share * vectors.var(0),
            self.rewarded + int(np.count_nonzero(reward)),
            self.reward_squares + float(reward @ reward),
            max(self.largest_reward, float(np.abs(reward).max())),
            *self._returns_after(shipment, discount),
        )

    def _returns_after(self, shipment: Shipment, discount: float) -> tuple[list[float], float]:
        """A truncation does not end a sum, since values look past it too."""
        returns = [*self.returns, *[0.0] * (shipment.stream.max() + 1 - len(self.returns))]
        largest = self.largest_return
        columns = shipment.stream, shipment.reward, shipment.terminated
        for stream, reward, terminated in zip(*(each.tolist() for each in columns), strict=True):
            total = reward + discount * returns[stream]
            largest, returns[stream] = max(largest, abs(total)), 0.0 if terminated else total
        return returns, largest


def _numbers(observations: Observation, wanted: int) -> Array:
    """[n, wanted]. The vector comes first, then the grids and then the images, as far as wanted."""
    count = len(next(iter(observations.values())))
    numbers = np.zeros((count, 0))
    for part in sorted(observations.values(), key=lambda part: part.dtype.kind != "f"):
        if numbers.shape[1] < wanted:
            read = part if part.dtype.kind == "f" else thumbnail(part)
            numbers = np.concatenate([numbers, read.reshape(count, math.prod(read.shape[1:]))], 1)
    return numbers
