"""An environment from Gymnasium's registry or from the user's factory."""

import contextlib
import functools
import os
import sys
import warnings
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv, VectorWrapper

from frugalzero.envs import games, names, opengl
from frugalzero.envs.recorded import recorded
from frugalzero.errors import Refused
from frugalzero.parts.files import folder_of, import_or_refuse, load_factory, make_importable
from frugalzero.settings.hidden import revealed
from frugalzero.settings.schema import EnvSettings

_STATISTICS = ("mean", "var", "count")  # as Gymnasium and Stable-Baselines3 keep them
INTERFACE = (
    "Expected is a gymnasium.Env whose reset(seed=None, options=None) returns (observation, info) "
    "and whose step(action) returns (observation, reward, terminated, truncated, info)."
)


def label(settings: EnvSettings) -> str:
    """The setting that names the environment, for messages."""
    return f"env.factory={settings.factory}" if settings.factory else f"env.game={settings.game}"


def code_folder(settings: EnvSettings) -> Path | None:
    """Where the user's own modules are sought."""
    if settings.factory:
        return folder_of(settings.factory)
    return Path(settings.import_path).absolute() if settings.import_path else None


def make_gym(settings: EnvSettings, render: bool, training: bool) -> Any:
    """An `Env`, or a factory's `VectorEnv`."""
    if folder := code_folder(settings):
        make_importable(folder)
    kwargs = revealed(settings.kwargs)
    if settings.factory:
        build = load_factory("env.factory", settings.factory)
    elif game := games.by_name(settings.game):
        build = game
    else:
        name = _register(settings)
        spec = recorded(settings, training)
        # An id without its version would mean another task after an upgrade.
        if not spec and name not in gymnasium.registry:
            raise names.unknown_game(settings.game, "Gym")
        # The probe checks the environment once, with messages that name the setting.
        build = functools.partial(gymnasium.make, spec or name, disable_env_checker=True)
    env = None
    if render:
        _quieten_pygame()
        # Only asking tells whether it takes `render_mode`. Any other fault shows again below.
        with contextlib.suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            env = build(**{"render_mode": "rgb_array"} | kwargs)
    if env is None:
        env = build(**kwargs)
    if games.is_game(env):
        try:
            return games.Game(env)
        except Refused as error:
            env.close()
            raise Refused(f"{label(settings)}: {error}") from None
    if not isinstance(env, gymnasium.Env | VectorEnv):
        kind = f"{type(env).__module__}.{type(env).__name__}"
        raise Refused(f"{label(settings)} gave a {kind}. {INTERFACE}")
    _refuse_running_statistics(env, settings)
    if render and hasattr(env.unwrapped, "mujoco_renderer"):
        opengl.choose()
    return env


def _refuse_running_statistics(env: Any, settings: EnvSettings) -> None:
    layer = env
    while isinstance(layer, gymnasium.Wrapper | VectorWrapper):
        held = vars(layer).values()
        learns = any(all(hasattr(each, name) for name in _STATISTICS) for each in held)
        if learns and getattr(layer, "update_running_mean", True):
            env.close()
            raise Refused(
                f"{label(settings)} is wrapped in {type(layer).__name__}, which learns statistics "
                "as it goes. Each copy would have its own, so an agent would fail in a new one. "
                "Remove it: FrugalZero already standardises observations and scales rewards, and "
                "keeps that in the agent. Or load fixed ones, with update_running_mean = False."
            )
        layer = layer.env


def harmless(entry_point: str, settings: EnvSettings) -> bool:
    """Whether an id here has it, or it is an environment or wrapper of Gymnasium's own.

    The module in `env.game` is imported, and its classes count like Gymnasium's.
    """
    if folder := code_folder(settings):
        make_importable(folder)
    _register(settings)
    if any(spec.entry_point == entry_point for spec in gymnasium.registry.values()):
        return True
    module, _, name = entry_point.partition(":")
    named = settings.game.rpartition(":")[0]
    if not f"{module}.".startswith(("gymnasium.", f"{named or 'gymnasium'}.")):
        return False
    with contextlib.suppress(ImportError, AttributeError, TypeError):
        return issubclass(getattr(import_module(module), name), gymnasium.Env)
    return False


def _register(settings: EnvSettings) -> str:
    """Returns the id."""
    module, _, name = settings.game.rpartition(":")
    if module:
        import_or_refuse(
            module,
            f"env.game={settings.game}: no module {module} is installed or in "
            f"env.import_path={settings.import_path}.",
        )
    elif name.startswith("ALE/") or (name not in gymnasium.registry and find_spec("ale_py")):
        names.import_ale()  # registers its own ids
    # Gymnasium used to make the registering call that a package declares, and some rely on that.
    if name not in gymnasium.registry:
        for plugin in entry_points(group="gymnasium.envs", name=name.partition("/")[0]):
            plugin.load()()
    return name


def _quieten_pygame() -> None:
    """Drawing into arrays needs no greeting, sound card or screen, and must leave signals alone."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        os.environ.setdefault("SDL_VIDEODRIVER", "offscreen")  # under "dummy", some draw nothing
