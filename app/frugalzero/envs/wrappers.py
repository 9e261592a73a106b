"""The preprocessing that Gymnasium's wrappers lack, or offer only through OpenCV."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from frugalzero.envs.actions import actions_of
from frugalzero.envs.figures import HELD
from frugalzero.envs.observations import MASK_KEY, as_bytes, as_planes, is_image, rendered_bytes
from frugalzero.spec import Array

Env = gymnasium.Env[Any, Any]
type Start = tuple[Any, dict[str, Any]]
type Outcome = tuple[Any, float, bool, bool, dict[str, Any]]
type Size = tuple[int, int]  # height, width
_NESTED = (spaces.Dict, spaces.Tuple)


class HoldAction(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Repeats each action for some frames, and sums their rewards."""

    def __init__(self, env: Env, frames: int) -> None:
        super().__init__(env)
        self.frames = frames
        if fps := env.metadata.get("render_fps"):
            self.metadata = env.metadata | {"render_fps": fps / frames}

    def step(self, action: Any) -> Outcome:
        total, infos = 0.0, []
        for _ in range(self.frames):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += as_number(reward)
            infos.append(dict(info))
            if terminated or truncated:
                break
        info = infos.pop() | ({HELD: infos} if any(infos) else {})
        return observation, total, terminated, truncated, info


class MasksByMethod(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Puts into `info` what `action_masks()` says, as sb3-contrib's environments have it."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._sizes = actions_of(env.action_space).sizes

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_mask(info)

    def step(self, action: Any) -> Outcome:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = info if terminated or truncated else self._with_mask(info)
        return observation, reward, terminated, truncated, info  # type: ignore[return-value]

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        masks = self.env.get_wrapper_attr("action_masks")
        mask = masks() if callable(masks) else masks
        joined = isinstance(mask, list | np.ndarray) and len(mask) == sum(self._sizes)
        if joined and len(self._sizes) > 1 and not isinstance(self.action_space, _NESTED):
            mask = np.split(np.asarray(mask), np.cumsum(self._sizes)[:-1])  # never combinations
        return {MASK_KEY: mask} | info


class ObserveFrames(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Observes what `draw` shows in place of the state. A mask in the state moves to `info`."""

    def __init__(self, env: Env, draw: Callable[[], Any], size: Size, gray: bool) -> None:
        super().__init__(env)
        self._draw, self._size, self._gray = draw, size, gray
        self.observation_space = spaces.Box(0, 255, (*size, 1 if gray else 3), np.uint8)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        return self._observe(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> Outcome:
        state, reward, terminated, truncated, info = self.env.step(action)
        frame, info = self._observe(state, info)
        return frame, as_number(reward), terminated, truncated, info

    def _observe(self, state: Any, info: dict[str, Any]) -> Start:
        if isinstance(state, Mapping) and MASK_KEY in state:
            info = {MASK_KEY: state[MASK_KEY]} | info
        return convert_frame(rendered_bytes(self._draw()), self._size, self._gray), info


def convert_images(env: Env, size: Size | None, gray: bool) -> Env:
    """Resize every image of the observation, and turn it grey, wherever it is nested."""

    def convert(space: spaces.Space[Any], raw: Any) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: convert(member, raw[key]) for key, member in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(map(convert, space.spaces, raw))
        if not is_image(space):
            return raw
        frame = as_planes(as_bytes(np.asarray(raw))).transpose(1, 2, 0)
        return convert_frame(frame, size or frame.shape[:2], gray)

    def converted(space: spaces.Space[Any]) -> spaces.Space[Any]:
        if isinstance(space, spaces.Dict):
            return spaces.Dict([(key, converted(member)) for key, member in space.items()])
        if isinstance(space, spaces.Tuple):
            return spaces.Tuple(map(converted, space.spaces))
        if isinstance(space, spaces.Box) and is_image(space):
            return spaces.Box(0, 255, convert(space, space.low).shape, np.uint8)
        return space

    before, after = env.observation_space, converted(env.observation_space)
    if after == before:
        return env
    return gymnasium.wrappers.TransformObservation(env, lambda raw: convert(before, raw), after)


def convert_frame(frame: Array, size: Size, gray: bool) -> Array:
    """uint8 [height, width, channels], resized by averaging over areas."""
    if frame.shape[2] == 3:
        images = [Image.fromarray(frame).convert("L") if gray else Image.fromarray(frame)]
    else:
        images = [Image.fromarray(plane) for plane in frame.transpose(2, 0, 1)]
    return np.dstack([np.asarray(each.resize(size[::-1], Image.Resampling.BOX)) for each in images])


def as_number(reward: Any) -> float:
    """Rewards also come as arrays of one element, which `float` rejects."""
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)
