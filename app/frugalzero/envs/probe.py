"""The one check of an environment before a run starts."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from frugalzero.envs.actions import MaskOfCombinations
from frugalzero.envs.codec import Codec
from frugalzero.envs.games import Game
from frugalzero.envs.group import open_envs
from frugalzero.envs.gym import INTERFACE, code_folder, label
from frugalzero.envs.making import episode_limit
from frugalzero.envs.player import Player
from frugalzero.envs.steps import Envs, Step
from frugalzero.errors import JobError, Refused
from frugalzero.model import sampling
from frugalzero.parts.files import files_used, folder_of, users_line
from frugalzero.settings.schema import EnvSettings

_CHEAP_STEP, _CHEAP_RESET = 2e-4, 2e-3  # seconds
_WORTH_TIMING = 0.02  # seconds of a first step, which may have had to warm up
# How an environment written for the old Gym fails, in our code or in any wrapper around it.
_OLD_GYM = re.compile(
    r"reset\(\) got an unexpected keyword argument '(seed|options)'"
    r"|values to unpack \(expected 5, got 4\)|must inherit from the gymnasium.Env"
)


@dataclass(frozen=True)
class Probe:
    codec: Codec
    episode_limit: int | None  # the environment's own, in transitions
    user_code: tuple[str, ...]  # the files and package folders that another machine would need
    masked: bool = False  # it gives an action mask
    dtypes: tuple[str, ...] = ()  # that its space declares for each leaf
    cheap: bool = False  # to step and to reset
    demands: dict[str, Any] = field(default_factory=dict)  # settings that must be so, by key


def probe(settings: EnvSettings, controller: str | None = None) -> Probe:
    """Make the environment, try it and close it. Raises `Refused` for whatever goes wrong."""
    found, player = probe_and_keep(settings, controller)
    with _refusing(settings):
        player.close()
    return found


def probe_and_keep(
    settings: EnvSettings, controller: str | None, render: bool = False
) -> tuple[Probe, Player]:
    imported = set(sys.modules)
    with _refusing(settings):
        player = Player(settings, training=False, render=render)
        try:
            facts = _tried(player, settings, controller)
            leaves = (reduce(getitem, x.path, player.spaces()[0]) for x in player.codec.leaves)
            code = files_used(code_folder(settings), imported)
            code += files_used(folder_of(controller), imported) if controller else ()
            limit, dtypes = episode_limit(player.env), tuple(str(leaf.dtype) for leaf in leaves)
            return Probe(player.codec, limit, code, dtypes=dtypes, **facts), player
        except BaseException:
            player.close()
            raise


@contextmanager
def _refusing(settings: EnvSettings) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        raise Refused(str(error)) from None
    except (Exception, SystemExit) as error:
        raise Refused(f"{label(settings)}: {_describe(error, settings)}") from None


def _tried(player: Player, settings: EnvSettings, controller: str | None) -> dict[str, Any]:
    envs = open_envs(settings, 1, training=False, begun=player)
    demands: dict[str, Any] = {}
    if envs.in_lockstep:
        demands |= {"data.num_envs": envs.count, "data.env_processes": False}
    try:
        first = _begin(envs, settings)
    except MaskOfCombinations:
        demands["env.factored_actions"] = False
        player.read_spaces(factored=False)
        first = _begin(envs, settings)
    if first.mask is not None and settings.n_skip > 1:
        raise Refused(
            f"env.n_skip={settings.n_skip} would repeat an action that the action_mask of "
            f"{label(settings)} may forbid by then. Use env.n_skip=1."
        )
    if controller:
        envs.advice(np.arange(1), controller)
    if settings.instances:  # a rig gets no action but those of its episodes
        return {"masked": first.mask is not None, "demands": demands}
    second, seconds = _timed_step(envs, player.codec, first)
    cheap = seconds < _WORTH_TIMING and _is_cheap(envs, player.codec, settings)
    if isinstance(player.env, Game):
        _try_game(player.env, player.codec, settings)
    masked = first.mask is not None or second.mask is not None
    return {"masked": masked, "cheap": cheap, "demands": demands}


def _begin(envs: Envs, settings: EnvSettings) -> Step:
    envs.play_as(training=False)
    _, first = envs.reset(np.arange(envs.count), [settings.base_seed] * envs.count)
    assert first is not None
    return first


def _timed_step(envs: Envs, codec: Codec, last: Step) -> tuple[Step, float]:
    actions = sampling.neutral(codec.spec, envs.count, last.mask)
    began = time.perf_counter()
    step = envs.step(np.arange(envs.count), actions)
    return step, (time.perf_counter() - began) / envs.count


def _is_cheap(envs: Envs, codec: Codec, settings: EnvSettings) -> bool:
    """The quickest of a few tries counts, so that a busy machine gives the same answer."""
    with suppress(Exception):  # these steps are not the check: the run will tell of a fault
        for _ in range(3):
            began = time.perf_counter()
            first = _begin(envs, settings)
            reset = (time.perf_counter() - began) / envs.count
            if reset > _WORTH_TIMING:
                break
            if reset < _CHEAP_RESET and _timed_step(envs, codec, first)[1] < _CHEAP_STEP:
                return True
    return False


def _try_game(game: Game, codec: Codec, settings: EnvSettings) -> None:
    rng = np.random.default_rng(0)

    def play(observation: Any, info: dict[str, Any]) -> Any:
        mask = codec.mask(observation, info)
        legal = None if mask is None else mask[None]
        return codec.action(sampling.random(codec.spec, 1, legal, rng)[0])

    try:
        game.require_perfect_information(play)
    except JobError as error:
        raise Refused(f"{label(settings)}: {error}") from None


def _describe(error: BaseException, settings: EnvSettings) -> str:
    # Gymnasium appends the whole specification to an error from a constructor.
    message = str(error).partition(" was raised from the environment creator")[0].strip()
    if _OLD_GYM.search(message):
        return f"it has the old Gym interface. {INTERFACE}"
    where = users_line(error)
    if isinstance(error, TypeError) and not where and "argument" in message:
        where = f". Check env.kwargs={settings.kwargs}."
    return f"{type(error).__name__}: {message}{where}"
