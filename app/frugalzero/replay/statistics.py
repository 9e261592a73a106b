"""Running statistics of all data, from which observations and rewards are scaled."""

from dataclasses import dataclass

import numpy as np

from frugalzero.replay.records import Shipment
from frugalzero.spec import Array


@dataclass(frozen=True)
class Statistics:
    count: int
    mean: Array  # [vector size]
    variance: Array  # [vector size]
    rewarded: int = 0  # transitions whose reward was not 0
    reward_squares: float = 0.0
    largest_reward: float = 0.0  # in size

    @classmethod
    def empty(cls, vector_size: int) -> "Statistics":
        return cls(0, np.zeros(vector_size), np.zeros(vector_size))

    @property
    def typical_reward(self) -> float:
        """The root mean square of the rewards that were not 0."""
        return float(np.sqrt(self.reward_squares / self.rewarded))

    def including(self, shipment: Shipment) -> "Statistics":
        reward = shipment.reward.astype(np.float64)
        seen = [each["vector"] for each in (shipment.first, shipment.observation) if len(self.mean)]
        vectors = np.concatenate(seen, dtype=np.float64) if seen else np.zeros((1, 0))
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
        )
