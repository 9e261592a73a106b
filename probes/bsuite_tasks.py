"""Three of bsuite's environments (Osband et al., 2020), behind Gymnasium's interface."""

import gymnasium
import numpy as np
from bsuite.environments import catch, deep_sea, umbrella_chain

# Each is made from a seed, and has this best return.
_KINDS = {
    "catch": (lambda seed: catch.Catch(seed=seed), 1.0),
    "deep_sea": (lambda seed: deep_sea.DeepSea(10, seed=seed, mapping_seed=42), 0.99),
    "umbrella": (lambda seed: umbrella_chain.UmbrellaChain(5, 5, seed=seed), 1.0),
}


class Bsuite(gymnasium.Env):
    def __init__(self, kind: str) -> None:
        self.make, self.optimum = _KINDS[kind]
        self.inner = self.make(0)
        shape = np.squeeze(self.inner.reset().observation).shape
        self.observation_space = gymnasium.spaces.Box(0, 1, shape, np.float32)
        self.action_space = gymnasium.spaces.Discrete(self.inner.action_spec().num_values)
        self.noisy = kind == "umbrella"  # before its last step, it pays noise with a mean of 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.inner = self.make(int(self.np_random.integers(2**31)))
        return np.squeeze(self.inner.reset().observation), {}

    def step(self, action):
        step = self.inner.step(int(action))
        expected = 0.0 if self.noisy and not step.last() else step.reward
        return np.squeeze(step.observation), step.reward, step.last(), False, {"expected": expected}
