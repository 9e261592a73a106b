"""Walk to the treasure on a small board: python main.py env.factory=examples/treasure.py:make"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


class Treasure(gymnasium.Env[Any, Any]):
    def __init__(self, size: int = 5, render_mode: str | None = None) -> None:
        self.size, self.render_mode = size, render_mode
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 4}
        self.observation_space = spaces.Box(0, size - 1, (4,), np.float32)
        self.action_space = spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)  # seeds self.np_random
        cells = self.np_random.choice(self.size**2, 2, replace=False)
        self.walker, self.treasure = np.column_stack(np.divmod(cells, self.size))
        return self._observe()

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.walker = self.walker + MOVES[action]
        found = np.array_equal(self.walker, self.treasure)
        observation, info = self._observe()
        return observation, 10.0 if found else -1.0, found, False, info

    def render(self) -> Any:
        board = np.full((self.size, self.size, 3), 30, np.uint8)
        board[tuple(self.treasure)] = (255, 200, 0)
        board[tuple(self.walker)] = (80, 160, 255)
        return board.repeat(32, axis=0).repeat(32, axis=1)

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        ahead = self.walker + MOVES
        on_board = ((ahead >= 0) & (ahead < self.size)).all(axis=1)
        observation = np.concatenate([self.walker, self.treasure], dtype=np.float32)
        return observation, {"action_mask": on_board}


def make(size: int = 5, render_mode: str | None = None) -> gymnasium.Env[Any, Any]:
    return gymnasium.wrappers.TimeLimit(Treasure(size, render_mode), max_episode_steps=30)


# The other way in: python main.py env.game=treasure:Treasure-v0 env.import_path=examples
gymnasium.register("Treasure-v0", entry_point=f"{__name__}:Treasure", max_episode_steps=30)
