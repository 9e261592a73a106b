"""A game for two with a known best move, and its score against a perfect player."""

import functools
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

STONES, MOST_TAKEN = 14, 3
GAMES = 200


def moves_again(left: int) -> bool:
    return left % 5 == 0


@functools.cache
def worth(stones: int, taken: int) -> int:
    """For the mover, with best play from there on."""
    if not (left := stones - taken):
        return 1
    best = max(worth(left, n) for n in range(1, min(left, MOST_TAKEN) + 1))
    return best if moves_again(left) else -best


class Nim(AECEnv):
    """Whoever takes the last stone wins. Whoever leaves a multiple of five moves again."""

    metadata: ClassVar = {"name": "nim"}
    possible_agents: ClassVar = ["first", "second"]

    def observation_space(self, agent):
        mask = spaces.MultiBinary(MOST_TAKEN)
        return spaces.Dict(observation=spaces.Discrete(STONES + 1), action_mask=mask)

    def action_space(self, agent):
        return spaces.Discrete(MOST_TAKEN, start=1)

    def reset(self, seed=None, options=None):
        self.stones = int(np.random.default_rng(seed).integers(6, STONES + 1))
        self.agents, self.agent_selection = list(self.possible_agents), "first"
        self.rewards, self.infos = dict.fromkeys(self.agents, 0), {a: {} for a in self.agents}
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))

    def observe(self, agent):
        return {"observation": self.stones, "action_mask": np.arange(MOST_TAKEN) < self.stones}

    def step(self, action):
        assert action <= self.stones
        mover, self.stones = self.agent_selection, self.stones - action
        if not self.stones:
            self.rewards = {agent: 1 if agent == mover else -1 for agent in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
        elif not moves_again(self.stones):
            self.agent_selection = "first" if mover == "second" else "second"


def wins(act) -> float:
    """The share of games against a perfect player, from the seat that can win them."""
    game, won = Nim(), 0
    for seed in range(GAMES):
        game.reset(seed)
        seat = "first" if worth(game.stones, _best(game.stones)) > 0 else "second"
        while game.stones:
            ours = game.agent_selection == seat
            game.step(act(game.observe(seat)) if ours else _best(game.stones))
        won += game.rewards[seat] > 0
    return won / GAMES


def _best(stones: int) -> int:
    return max(range(1, min(stones, MOST_TAKEN) + 1), key=functools.partial(worth, stones))


def value_error(value) -> float:
    """As a share of a win, and positive where the value is too sure."""
    game, errors = Nim(), []
    for game.stones in range(1, STONES + 1):
        errors.append(value(game.observe("first")) * worth(game.stones, _best(game.stones)) - 1)
    return float(np.mean(errors))
