"""Notices an episode that has stalled: it earns the same poor reward, and gets no nearer to more.

The search then circles a bump in its own value, and would spend the rest of the episode there.
"""

import numpy as np

from frugalzero.model.network import Network
from frugalzero.spec import Array

_PATIENCE, _BURST = 30, 20  # steps without progress, and then of exploring
_POOR = 0.25  # of the mean value's size, by which a reward that went on for ever falls short of it


class Stalls:
    def __init__(self, network: Network, count: int) -> None:
        self._network = network
        # For each environment: the steps since any progress, and the reward and value at that.
        self.state = np.zeros((count, 3))

    def found(self, rows: Array, starts: Array, reward: Array, value: Array) -> Array:
        """Which should explore in this step, by the last step's reward and the search's value."""
        network, (steps, known_reward, known_value) = self._network, self.state[rows].T
        lasting = reward / max(1 - network.gamma, 1e-3)
        # On the way to something better, a true value's lead over that grows by 1 / gamma a step.
        gain = np.abs(known_value - lasting) * (1 - network.gamma ** (_PATIENCE / 2))
        nearer = (value > known_value + gain) & (steps < _PATIENCE)
        anew = starts | (reward != known_reward) | nearer | (steps + 1 == _PATIENCE + _BURST)
        self.state[rows, 0] += 1
        self.state[rows[anew]] = np.stack([np.zeros_like(value), reward, value], 1)[anew]
        level = float(network.value_support.get_buffer("centre") / network.reward_scale)
        poor = lasting < level - _POOR * abs(level)
        return np.asarray(poor & (self.state[rows, 0] >= _PATIENCE))
