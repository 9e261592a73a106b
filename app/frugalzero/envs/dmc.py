"""A DeepMind Control task as a Gymnasium environment, a frame at a time."""

import importlib
import logging
from typing import Any

import numpy as np
from gymnasium import spaces

from frugalzero.envs import names, opengl
from frugalzero.envs.wrappers import Env, Outcome, Size, Start
from frugalzero.spec import Array

EPISODE_FRAMES = 1000
VIDEO_SIZE = (240, 320)


class Dmc(Env):
    def __init__(self, game: str, task_kwargs: dict[str, Any], render: bool) -> None:
        if game not in (tasks := names.dmc_tasks()):
            raise names.unknown_game(game, "DMC")
        domain, task = tasks[game]
        if game == "quadruped_escape":
            opengl.enable()  # its reset uploads the terrain to the renderer
        # MuJoCo's notes on the suite's own model files are nothing that a user can act on.
        logging.getLogger("absl").setLevel(logging.ERROR)
        # The LQR tasks draw their bodies at random when they are built.
        self._env = names.import_suite().load(domain, task, {"random": 0} | task_kwargs)
        self._camera_id = 2 if domain == "quadruped" else 0
        self._cameras: dict[Size, Any] = {}  # making one takes longer than drawing a plain frame
        self.render_mode = "rgb_array" if render else None
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": 1 / self._env.control_timestep(),
        }
        size = sum(int(np.prod(part.shape)) for part in self._env.observation_spec().values())
        self.observation_space = spaces.Box(-np.inf, np.inf, (size,), np.float32)
        bounds = self._env.action_spec()
        low, high = bounds.minimum.astype(np.float32), bounds.maximum.astype(np.float32)
        self.action_space = spaces.Box(low, high, bounds.shape, np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        return _state(self._env.reset()), {}

    def step(self, action: Any) -> Outcome:
        outcome = self._env.step(action)
        ended = bool(outcome.last() and outcome.discount == 0)
        return _state(outcome), float(outcome.reward), ended, outcome.last() and not ended, {}

    def simplify(self, size: Size) -> None:
        """Leave out what a software renderer spends its time on. Frames are at most this size."""
        model = self._env.physics.model
        quality, buffer = model.vis.quality, model.vis.global_
        quality.shadowsize, model.mat_reflectance = 0, 0
        quality.numslices, quality.numstacks, quality.numquads = 10, 6, 1
        buffer.offheight, buffer.offwidth = np.maximum(size, VIDEO_SIZE if self.render_mode else 0)

    def draw(self, size: Size) -> Any:
        if size not in self._cameras:
            opengl.enable()
            camera = importlib.import_module("dm_control.mujoco").Camera
            self._cameras[size] = camera(self._env.physics, *size, self._camera_id)
        return self._cameras[size].render().copy()

    def render(self) -> Any:
        return self.draw(VIDEO_SIZE) if self.render_mode else None

    def close(self) -> None:
        self._env.physics.free()  # a rendering context left to the interpreter's exit is noisy


def _state(outcome: Any) -> Array:
    return np.concatenate(list(outcome.observation.values()), axis=None, dtype=np.float32)
