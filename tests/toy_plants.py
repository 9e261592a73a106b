"""Environments of the kinds that go beyond one plain simulator."""

import fcntl
import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv


class Mixed(gymnasium.Env):
    """A nested action. Its `mode` may not equal the step modulo 3, and any other action raises."""

    observation_space = spaces.Dict(
        step=spaces.Box(0, 9, (1,)), view=spaces.Box(0, 1, (5, 6), np.float32)
    )
    action_space = spaces.Dict(
        mode=spaces.Discrete(3, start=1),
        rest=spaces.Tuple([spaces.Box(2, 4, (2,)), spaces.Box(0, 4, (2,), np.int64)]),
    )

    def _seen(self):
        view = self.np_random.random((5, 6), np.float32)
        mask = {"mode": np.arange(3) != self.steps % 3}
        return {"step": np.float32([self.steps]), "view": view}, {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._seen()

    def step(self, action):
        assert action in self.action_space and action["mode"] - 1 != self.steps % 3
        self.steps += 1
        seen, info = self._seen()
        return seen, float(action["rest"][1].sum()), self.steps == 6, False, info


class Combinations(gymnasium.Env):
    """Of its 100 actions, only those with two equal numbers are legal."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.MultiDiscrete([10, 10])

    def reset(self, *, seed=None, options=None):
        return np.float32([0]), {"action_mask": np.eye(10, dtype=bool).ravel()}

    def step(self, action):
        assert action[0] == action[1]
        return np.float32([1]), 1.0, True, False, {}


class Rig(gymnasium.Env):
    """Only one can be open. It keeps a diary of its calls. The action that equals a cue pays."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(2)

    def __init__(self, diary, length=5, delay=0.0, break_at=None):
        self.diary = Path(diary).open("a", buffering=1)  # noqa: SIM115
        fcntl.flock(self.diary, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self.length, self.delay, self.left = length, delay, break_at or -1
        self._note("make")

    def _note(self, call):
        self.diary.write(f"{call} {os.getpid()} {time.time()}\n")

    def _seen(self):
        self.cue = int(self.np_random.integers(2))
        return np.float32([self.cue])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._note("reset")
        self.steps = self.right = 0
        return self._seen(), {}

    def step(self, action):
        self._note("step" if action == self.cue else "miss")
        time.sleep(self.delay)
        self.steps, self.left, paid = self.steps + 1, self.left - 1, action == self.cue
        if not self.left:
            raise RuntimeError("the belt has torn")
        self.right += paid
        info = {"is_success": self.right == self.length, "cost": 2, "note": "text"}
        return self._seen(), float(paid), False, self.steps == self.length, info

    def close(self):
        self._note("close")
        self.diary.close()


def follow_the_cue(observation):
    return int(observation[0])


class Numbered(gymnasium.Env):
    """Observes [copy, episode, step]. Copy n's episodes take n + 2 steps; odd n are truncated."""

    observation_space, action_space = spaces.Box(0, 1e6, (3,)), spaces.Discrete(3)

    def __init__(self, number):
        self.number, self.episode = number, 0

    def _seen(self):
        info = {"action_mask": np.arange(3) != self.steps % 3, "cost": self.steps}
        return np.float32([self.number, self.episode, self.steps]), info

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = self.episode + 1, 0
        return self._seen()

    def step(self, action):
        assert action != self.steps % 3
        self.steps += 1
        over, (seen, info) = self.steps == self.number + 2, self._seen()
        return seen, self.steps, over and not self.number % 2, over and self.number % 2, info


def batched(mode, copies=3):
    makers = [lambda n=n: Numbered(n) for n in range(copies)]
    return SyncVectorEnv(makers, autoreset_mode=mode, copy=False)
