"""One environment, driven by the core's actions and answering in the core's arrays."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from frugalzero.envs.codec import Codec
from frugalzero.envs.controller import Controller
from frugalzero.envs.figures import Figures
from frugalzero.envs.games import MOVER, Game
from frugalzero.envs.generators import GlobalGenerators
from frugalzero.envs.gym import INTERFACE, label
from frugalzero.envs.making import make_env
from frugalzero.envs.observations import rendered_bytes
from frugalzero.envs.steps import Step
from frugalzero.envs.wrappers import as_number
from frugalzero.errors import BadData, Refused
from frugalzero.seeds import seed_for
from frugalzero.settings.schema import EnvSettings
from frugalzero.spec import Array

DEFAULT_FPS = 30.0
LARGEST_REWARD = 1e30  # returns are sums of many, in float32
NO_ACTION = "action_mask allows no action, but the episode has not ended"


class Player:
    """Of a vector environment it only makes and reads the spaces: `VectorGroup` plays that."""

    def __init__(self, settings: EnvSettings, training: bool, render: bool, index: int = 0) -> None:
        self._own_code = bool(settings.factory) or settings.env == "Gym"
        self.generators = self.seeded(seed_for(settings.base_seed, "make", int(training), index))
        with self.generators:
            self.env = make_env(settings, training=training, render=render)
        self._settings, self._label, self._index = settings, label(settings), index
        try:
            self.read_spaces(settings.factored_actions)
        except Refused as error:
            self.env.close()
            raise Refused(f"{self._label}: {error}") from None
        self.play_as(training)
        self._seed = self._steps = self._lives = self._life_began = 0

    def spaces(self) -> tuple[Any, Any]:
        """Of one copy's observations and actions."""
        if isinstance(self.env, VectorEnv):
            return self.env.single_observation_space, self.env.single_action_space
        return self.env.observation_space, self.env.action_space

    def read_spaces(self, factored: bool) -> None:
        self.codec = Codec(*self.spaces(), factored, 2 if isinstance(self.env, Game) else 1)

    def play_as(self, training: bool) -> None:
        """One that was made for evaluation can train too."""
        settings, limit = self._settings, self._settings.max_episode_steps
        self._clip = training and settings.clip_reward
        self._episodic = training and settings.episodic
        if limit and not self._own_code and settings.env == "DMC":
            limit = math.ceil(limit / settings.n_skip)
        self._life_limit = limit if training else None

    def reset(self, seed: int) -> Step:
        self._seed, self._steps, self._lives, self._life_began = seed, 0, 0, 0
        self.generators, self._figures = self.seeded(seed), Figures()
        self._controller: Controller | None = None
        try:
            with self.generators:
                start = self.env.reset(seed=seed)
            if not (isinstance(start, tuple) and len(start) == 2 and isinstance(start[1], dict)):
                raise Refused(f"{self._label}: reset does not return two values. {INTERFACE}")
            return self._record(start[0], 0.0, False, False, start[1])
        except BadData as error:
            raise self._placed(error) from None

    def step(self, action: Any) -> Step:
        self._steps += 1
        try:
            with self.generators:
                raw, reward, terminated, truncated, info = self.env.step(self.codec.action(action))
            ends = _flag("terminated", terminated), _flag("truncated", truncated)
            step = self._record(raw, reward, *ends, info)
        except BadData as error:
            raise self._placed(error) from None
        if info:
            self._figures.add(info)
        return step

    def figures(self) -> dict[str, float]:
        return self._figures.summary()

    def advice(self, controller: str) -> Any:
        """The user's controller's action now, as the core names it."""
        with self.generators:
            self._controller = self._controller or Controller(controller, self.codec)
            return self._controller(*self._latest)

    def render(self) -> Array | str:
        """A frame as uint8 [height, width, 3], or why there is none."""
        if self.env.render_mode != "rgb_array":
            return f'{self._label} does not offer render_mode="rgb_array".'
        try:
            frame = np.asarray(self.env.render())
        except Exception as error:  # a missing video must not cost the run
            return f"{self._label} failed to render: {type(error).__name__}: {error}"
        if frame.ndim != 3 or frame.shape[2] not in (3, 4):
            return f"{self._label} renders shape {frame.shape}, not [height, width, 3]."
        return rendered_bytes(frame)

    def fps(self) -> float:
        return float(self.env.metadata.get("render_fps") or DEFAULT_FPS)

    def close(self) -> None:
        self.env.close()

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        return GlobalGenerators(seed) if self._own_code else nullcontext()

    def _record(
        self, raw: Any, reward: Any, terminated: bool, truncated: bool, info: dict[str, Any]
    ) -> Step:
        game_over = terminated or truncated
        if not isinstance(info, Mapping):
            raise BadData(f"info is {info!r}, not a dict")
        observation, mask = self.codec.observation(raw), self.codec.mask(raw, info)
        score = finite_reward(reward, self._clip)
        if mask is not None and not game_over and not mask.any():
            raise BadData(NO_ACTION)
        self._latest = raw, mask
        if self._episodic:
            lives = info.get("lives", 0)
            # Some games show no lives for a few frames before they end, so the last does not count.
            terminated, self._lives = terminated or bool(0 < lives < self._lives), lives
        if self._steps - self._life_began == self._life_limit:
            truncated, game_over = True, game_over or not (self._episodic and "lives" in info)
        if terminated or truncated:
            self._life_began = self._steps
        learned = float(np.sign(score)) if self._clip else score
        truncated = truncated and not terminated
        ends = terminated, truncated, game_over
        return Step(observation, mask, learned, score, *ends, info.get(MOVER, 0))

    def _placed(self, error: BadData) -> BadData:
        return type(error)(
            f"{self._label}: {error} (environment {self._index}, step {self._steps} "
            f"after reset(seed={self._seed}))."
        )


def _flag(name: str, value: Any) -> bool:
    try:
        return bool(value)
    except ValueError:
        raise BadData(f"{name} is {value!r}, not one true or false") from None


def finite_reward(reward: Any, clipped: bool = False) -> float:
    try:
        number = as_number(reward)
    except (TypeError, ValueError):
        raise BadData(f"the reward is {reward!r}, not one number") from None
    if not math.isfinite(number):
        raise BadData(f"the reward is {number}")
    if abs(number) > LARGEST_REWARD and not clipped:
        raise BadData(f"the reward is {number:g}, beyond the limit of {LARGEST_REWARD:g}")
    return number
