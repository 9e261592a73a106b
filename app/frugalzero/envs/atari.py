"""An Atari game under the rules of the 100k benchmark, directly on the emulator."""

import importlib
from typing import Any

import numpy as np
from gymnasium import spaces

from frugalzero.envs import names
from frugalzero.envs.wrappers import Env, Outcome, Size, Start, convert_frame
from frugalzero.errors import Refused
from frugalzero.spec import Array

EPISODE_TRANSITIONS = 27_000
MAX_NOOPS = 30
SCREEN = (210, 160)


class Atari(Env):
    """Plays whole games for their true score; `info["lives"]` shows when a life is lost."""

    def __init__(self, game: str, frames: int, size: Size, gray: bool, render: bool) -> None:
        if game not in (games := names.atari_games()):
            raise names.unknown_game(game, "Atari")
        ale_py = names.import_ale()
        rom = str(importlib.import_module("ale_py.roms").get_rom_path(games[game]))
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        if ale_py.ALEInterface.isSupportedROM(rom) is None:  # loading it would end the process
            raise Refused(f"env.game={game} has no one-player mode in ale-py. Choose another.")
        self._ale = ale_py.ALEInterface()
        self._ale.setInt("random_seed", 0)  # it draws sticky actions alone, and there are none
        self._ale.setFloat("repeat_action_probability", 0.0)
        self._ale.loadROM(rom)
        self._first_state = self._ale.cloneState(include_rng=True)
        self._actions, self._noop = self._ale.getMinimalActionSet(), ale_py.Action.NOOP
        self._frames, self._size, self._gray = frames, size, gray
        self._grab = self._ale.getScreenGrayscale if gray else self._ale.getScreenRGB
        self._screens = [self._grab(), self._grab()]  # the last two frames, in either order
        self.render_mode = "rgb_array" if render else None
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 60 / frames}
        self.observation_space = spaces.Box(0, 255, (*size, 1 if gray else 3), np.uint8)
        self.action_space = spaces.Discrete(len(self._actions))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        super().reset(seed=seed)
        # Together these forget the last game, as loading the ROM would at ten times the cost:
        # the first restores the random generators, the second the picture and the game's start.
        self._ale.restoreState(self._first_state)
        self._ale.reset_game()
        for screen in self._screens:
            screen.fill(0)
        self._hold(self._noop, int(self.np_random.integers(1, MAX_NOOPS + 1)))
        return self._observe(), {"lives": self._ale.lives()}

    def step(self, action: Any) -> Outcome:
        reward = self._hold(self._actions[action], self._frames)
        return self._observe(), reward, self._ale.game_over(), False, {"lives": self._ale.lives()}

    def render(self) -> Any:
        if not self.render_mode:
            return None
        # Some sprites are drawn on every other frame only.
        return self._ale.getScreenRGB() if self._gray else np.maximum(*self._screens)

    def _hold(self, action: Any, frames: int) -> float:
        reward = 0.0
        for left in reversed(range(frames)):
            reward += self._ale.act(action)  # does nothing once the game is over
            if left < 2:
                self._screens.reverse()
                self._grab(self._screens[0])
        return reward

    def _observe(self) -> Array:
        return convert_frame(np.atleast_3d(np.maximum(*self._screens)), self._size, self._gray)
