"""An image as a short vector: how bright its rows and columns are, and how they have changed."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from frugalzero.envs.observations import as_bytes, as_planes, is_image
from frugalzero.envs.wrappers import Env, Outcome, Size, Start, as_number
from frugalzero.errors import Refused
from frugalzero.model.thumbnails import blur
from frugalzero.spec import Array

_HALVES = 2  # so that two objects in one row, or in one column, can be told apart


class ObserveProfiles(gymnasium.Wrapper[Any, Any, Any, Any]):
    """For each channel: the frame, where it has brightened since the last, and where darkened."""

    def __init__(self, env: Env, size: Size) -> None:
        super().__init__(env)
        if not is_image(env.observation_space):
            env.close()
            raise Refused(
                "env.profiles=true needs an observation that is one image. "
                "Use env.image_based=true, or env.profiles=false."
            )
        self._last = self._planes(np.zeros(env.observation_space.shape or (), np.uint8))
        channels, height, width = self._last.shape
        self._rows, self._left_and_right = blur(height, size[0]), blur(width, _HALVES).T
        self._columns, self._top_and_bottom = blur(width, size[1]).T, blur(height, _HALVES)
        length = 3 * channels * _HALVES * sum(size)
        self.observation_space = spaces.Box(0, 256, (length,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        frame, info = self.env.reset(seed=seed, options=options)
        self._last = self._planes(frame)
        return self._observe(frame), info

    def step(self, action: Any) -> Outcome:
        frame, reward, terminated, truncated, info = self.env.step(action)
        return self._observe(frame), as_number(reward), terminated, truncated, info

    @staticmethod
    def _planes(frame: Any) -> Array:
        return as_planes(as_bytes(np.asarray(frame))).astype(np.float32, order="C")

    def _observe(self, frame: Any) -> Array:
        now = self._planes(frame)
        change, self._last = now - self._last, now
        brighter = np.maximum(change, 0)
        profiles = []
        for planes in (now, brighter, brighter - change):
            profiles.append(self._rows @ (planes @ self._left_and_right))
            profiles.append((self._top_and_bottom @ planes) @ self._columns)
        return np.concatenate(profiles, axis=None)
