"""Environments for timing: a plant that runs by the clock, and a simulator that is batched."""

import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space


class ClockedPendulum(gymnasium.Wrapper):
    """It gives an observation at each tick, and writes how long each action took to come."""

    def __init__(self, hertz: float, delays: str) -> None:
        super().__init__(gymnasium.make("Pendulum-v1"))
        self.period, self.file, self.delays = 1 / hertz, Path(delays), []

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed, options=options)
        self.due = time.perf_counter()
        return start

    def step(self, action):
        # From when the observation was due, so a late waking counts too.
        self.delays.append(time.perf_counter() - self.due)
        outcome = super().step(action)
        self.due = max(self.due + self.period, time.perf_counter())
        time.sleep(max(0.0, self.due - time.perf_counter()))
        return outcome

    def close(self) -> None:
        np.save(self.file, self.delays)


class Points(VectorEnv):
    """Each copy steers a point towards the origin, for 100 steps."""

    def __init__(self, copies: int) -> None:
        self.num_envs, self.metadata = copies, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = gymnasium.spaces.Box(-9, 9, (4,))
        self.single_action_space = gymnasium.spaces.Box(-1, 1, (4,))
        self.observation_space = batch_space(self.single_observation_space, copies)
        self.action_space = batch_space(self.single_action_space, copies)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.places, self.steps = self.np_random.normal(size=(self.num_envs, 4)), 0
        return np.float32(self.places), {}

    def step(self, actions):
        self.places, self.steps = self.places + 0.1 * actions, self.steps + 1
        never, over = np.zeros(self.num_envs, bool), np.full(self.num_envs, self.steps == 100)
        return np.float32(self.places), -np.abs(self.places).sum(1), never, over, {}


def cartpoles(copies: int) -> VectorEnv:
    return gymnasium.make_vec("CartPole-v1", copies, vectorization_mode="vector_entry_point")
