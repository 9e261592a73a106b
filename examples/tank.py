"""A stand-in for a real rig: a water tank whose level a pump must hold. docs/plant.md uses it."""

import time

import gymnasium
import numpy as np

LEVEL = 0.6


class Tank(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,), np.float32)
    action_space = gymnasium.spaces.Box(0, 1, (1,), np.float32)

    def __init__(self, period: float = 0.0) -> None:
        """Open the connection to your rig here. `period`: seconds between two readings."""
        self.period, self.pump = period, 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.steps = self.np_random.uniform(0.1, 0.9), 0
        return np.float32([self.level]), {}

    def step(self, action):
        self.pump, self.steps = float(action[0]), self.steps + 1
        time.sleep(self.period)  # a real one waits here for its next reading
        flow = 0.2 * self.pump - 0.1 * self.level**0.5 + self.np_random.normal(0, 0.005)
        self.level = float(np.clip(self.level + flow, 0, 1))
        miss = abs(self.level - LEVEL)
        info = {"is_success": miss < 0.03, "energy": self.pump**2}
        return np.float32([self.level]), -miss, False, self.steps == 25, info

    def close(self) -> None:
        """Make the rig safe."""
        self.pump = 0.0


def on_off(observation):
    """The controller that the agent has to beat."""
    return [1.0 if observation[0] < LEVEL else 0.0]
