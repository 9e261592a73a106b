"""From the `env` settings to a plain Gymnasium environment, with its preprocessing."""

import functools
import math
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import TimeLimit

from frugalzero.envs import atari, dmc, opengl
from frugalzero.envs.games import Game
from frugalzero.envs.gym import label, make_gym
from frugalzero.envs.observations import is_image
from frugalzero.envs.profiles import ObserveProfiles
from frugalzero.envs.wrappers import (
    Env,
    HoldAction,
    MasksByMethod,
    ObserveFrames,
    Size,
    convert_images,
)
from frugalzero.errors import Refused
from frugalzero.settings.hidden import revealed
from frugalzero.settings.schema import EnvSettings

FRAME_SIZE = (96, 96)  # of frames that we draw or grab, unless `obs_shape` says otherwise


def make_env(settings: EnvSettings, *, training: bool, render: bool = False) -> Any:
    """One step is one transition. Rewards are unclipped, games whole and frames not stacked.

    It is an `Env`, unless a factory gives a `VectorEnv`.
    """
    opengl.guard_triton()
    shape = settings.obs_shape or ()
    size = (shape[-2], shape[-1]) if len(shape) > 1 else None  # one number is a placeholder
    gray = settings.gray_scale or (len(shape) == 3 and shape[0] == 1)
    if not settings.profiles:
        return _make(settings, size, gray, render, training)
    if size is None:
        raise Refused("env.profiles=true needs env.obs_shape for its bands, such as [1,28,20].")
    whole = atari.SCREEN if settings.env == "Atari" and not settings.factory else None
    return ObserveProfiles(_make(settings, whole, gray, render, training), size)


def _make(
    settings: EnvSettings, size: Size | None, gray: bool, render: bool, training: bool
) -> Env:
    limit = settings.max_episode_steps if training else None
    if settings.factory or settings.env == "Gym":
        env = _gym(settings, size, gray, render, training)
    elif settings.env == "Atari":
        env = _atari(settings, size or FRAME_SIZE, gray, render)
    else:
        return _dmc(settings, size or FRAME_SIZE, gray, render, limit)
    # A life's limit ends no game, so `Player` keeps it.
    return TimeLimit(env, limit) if limit and not settings.episodic else env


def episode_limit(env: Env) -> int | None:
    """The transitions after which the environment truncates, where it declares that."""
    if not isinstance(env, gymnasium.Wrapper):
        return env.spec.max_episode_steps if env.spec else None
    inner = episode_limit(env.env)
    if isinstance(env, TimeLimit):
        return min(inner or env._max_episode_steps, env._max_episode_steps)
    return math.ceil(inner / env.frames) if inner and isinstance(env, HoldAction) else inner


def _gym(settings: EnvSettings, size: Size | None, gray: bool, render: bool, training: bool) -> Env:
    env: Env = make_gym(settings, render or settings.image_based, training)
    if isinstance(env, VectorEnv | Game):
        _refuse_preprocessing(env, settings)
        return env
    if env.has_wrapper_attr("action_masks"):
        env = MasksByMethod(env)
    env = _held(env, settings.n_skip)
    if not settings.image_based or is_image(env.observation_space):
        return convert_images(env, size, gray) if size or gray else env
    if env.render_mode != "rgb_array":
        env.close()
        raise Refused(
            f"env.image_based=true observes rendered frames, but {label(settings)} does not take "
            'render_mode="rgb_array". Add that, or use env.image_based=false.'
        )
    return ObserveFrames(env, env.render, size or FRAME_SIZE, gray)


def _refuse_preprocessing(env: Any, settings: EnvSettings) -> None:
    names = ["image_based", "obs_shape", "gray_scale", "profiles", "episodic", "max_episode_steps"]
    given = [name for name in names if getattr(settings, name)] + ["n_skip"] * (settings.n_skip > 1)
    if given:
        env.close()
        kind = "game" if isinstance(env, Game) else "VectorEnv"
        raise Refused(
            f"{label(settings)} gives a {kind}, which is taken as it is. Leave env.{given[0]} out, "
            "and wrap it yourself."
        )


def _atari(settings: EnvSettings, size: Size, gray: bool, render: bool) -> Env:
    if settings.kwargs:
        raise Refused(
            "env.env=Atari follows the benchmark's rules and takes no env.kwargs. For other rules, "
            f"use env.env=Gym env.game=ALE/{settings.game}-v5."
        )
    env = atari.Atari(settings.game, settings.n_skip, size, gray, render)
    return TimeLimit(env, atari.EPISODE_TRANSITIONS)


def _dmc(settings: EnvSettings, size: Size, gray: bool, render: bool, limit: int | None) -> Env:
    task = dmc.Dmc(settings.game, revealed(settings.kwargs), render)
    frames = min(limit or dmc.EPISODE_FRAMES, dmc.EPISODE_FRAMES)
    env = _held(TimeLimit(task, frames), settings.n_skip)
    if not settings.image_based:
        return env
    opengl.enable()
    if settings.plain_rendering:
        task.simplify(size)
    return ObserveFrames(env, functools.partial(task.draw, size), size, gray)


def _held(env: Env, frames: int) -> Env:
    return HoldAction(env, frames) if frames > 1 else env
