"""The games of each kind, and what to say of a name that is not among them."""

import contextlib
import difflib
import importlib
import os
import sys
from types import ModuleType

import gymnasium

from frugalzero.errors import Refused

_HINTS = {
    "Gym": "a Gymnasium id: use env.env=Gym, without an Atari or DMC exp_config",
    "Atari": "an Atari game: use exp_config=atari, or env.env=Atari",
    "DMC": "a DeepMind Control task: use exp_config=dmc_state, or env.env=DMC",
}
_INSTALL = {
    "Atari": 'pip install ".[atari]"',
    "DMC": 'pip install ".[dmc]" && pip install --no-deps dm_control',
}


def import_ale() -> ModuleType:
    return _import_extra("ale_py", "Atari")


def import_suite() -> ModuleType:
    """dm_control's suite, without OpenGL: `opengl.enable` adds that when it is needed."""
    if "dm_control" in sys.modules or "MUJOCO_GL" in os.environ:
        return _import_extra("dm_control.suite", "DMC")
    os.environ["MUJOCO_GL"] = "disable"
    try:
        return _import_extra("dm_control.suite", "DMC")
    finally:
        del os.environ["MUJOCO_GL"]


def _import_extra(module: str, kind: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise Refused(
            f"env.env={kind} needs {error.name}, which is not installed. "
            f"In a clone of the project, run: {_INSTALL[kind]}"
        ) from None


def atari_games() -> dict[str, str]:
    """The id of each ROM, by the game's name: `MsPacman` is `ms_pacman`."""
    import_ale()
    roms = importlib.import_module("ale_py.roms").get_all_rom_ids()
    return {rom.title().replace("_", ""): rom for rom in roms}


def dmc_tasks() -> dict[str, tuple[str, str]]:
    return {f"{domain}_{task}": (domain, task) for domain, task in import_suite().ALL_TASKS}


def unknown_game(game: str, kind: str) -> Refused:
    games = {"Gym": list(gymnasium.registry)}
    for other, listing in (("Atari", atari_games), ("DMC", dmc_tasks)):
        with contextlib.suppress(Refused):
            games[other] = list(listing())
    for other, names in games.items():
        if other != kind and game in names:
            return Refused(f"env.game={game} is {_HINTS[other]}.")
    module, colon, name = game.rpartition(":")
    known = {each.lower(): each for each in games[kind]}
    # After a module, only a slip of the pen: or the advice would be some other package's id.
    if nearest := difflib.get_close_matches(name.lower(), known, 2, 0.8 if module else 0.6):
        advice = f"Did you mean {' or '.join(module + colon + known[each] for each in nearest)}?"
    elif module:
        advice = (
            f"Importing {module} does not register it. If that takes a call, make the call in a "
            "function that returns the environment, and name it in env.factory=file.py:function."
        )
    elif kind == "Gym":
        advice = "For an environment of your own, use env.game=module:Id or env.factory."
    else:
        advice = f"Names look like {'MsPacman' if kind == 'Atari' else 'ball_in_cup_catch'}."
    missing = " or ".join(other for other in _HINTS if other not in games)
    note = f" ({missing} is not installed, so its names were not searched.)" if missing else ""
    return Refused(f"env.game={game} is not known to env.env={kind}. {advice}{note}")
