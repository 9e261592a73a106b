"""The one check of an environment before a run starts."""

import contextlib
import re
import sys
from dataclasses import dataclass
from functools import reduce
from operator import getitem

import numpy as np

from frugalzero.envs.codec import Codec
from frugalzero.envs.gym import INTERFACE, code_folder, label
from frugalzero.envs.making import episode_limit
from frugalzero.envs.player import Player
from frugalzero.errors import JobError, Refused
from frugalzero.parts.files import files_used, users_line
from frugalzero.settings.schema import EnvSettings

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


def probe(settings: EnvSettings) -> Probe:
    """Make the environment, reset it and take a step. Raises `Refused` for whatever goes wrong."""
    imported = set(sys.modules)
    try:
        with contextlib.closing(Player(settings, training=False, render=False)) as player:
            masked, space = _play(player, settings), player.env.observation_space
            leaves = (reduce(getitem, leaf.path, space) for leaf in player.codec.leaves)  # type: ignore[arg-type]
            dtypes = tuple(str(leaf.dtype) for leaf in leaves)
            limit, code = episode_limit(player.env), files_used(code_folder(settings), imported)
            return Probe(player.codec, limit, code, masked, dtypes)
    except JobError as error:
        raise Refused(str(error)) from None
    except (Exception, SystemExit) as error:
        raise Refused(f"{label(settings)}: {_describe(error, settings)}") from None


def _play(player: Player, settings: EnvSettings) -> bool:
    """Returns whether it gave a mask."""
    spec, mask = player.codec.spec, player.reset(settings.base_seed).mask
    if mask is not None and settings.n_skip > 1:
        raise Refused(
            f"env.n_skip={settings.n_skip} would repeat an action that the action_mask of "
            f"{label(settings)} may forbid by then. Use env.n_skip=1."
        )
    legal = 0 if mask is None else mask.argmax()
    step = player.step(legal if spec.discrete else np.zeros(spec.action_size, np.float32))
    return mask is not None or step.mask is not None


def _describe(error: BaseException, settings: EnvSettings) -> str:
    # Gymnasium appends the whole specification to an error from a constructor.
    message = str(error).partition(" was raised from the environment creator")[0].strip()
    if _OLD_GYM.search(message):
        return f"it has the old Gym interface. {INTERFACE}"
    where = users_line(error)
    if isinstance(error, TypeError) and not where and "argument" in message:
        where = f". Check env.kwargs={settings.kwargs}."
    return f"{type(error).__name__}: {message}{where}"
