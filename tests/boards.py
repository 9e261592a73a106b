"""Opponents for PettingZoo's tic-tac-toe and Connect Four, which read the mover's observation."""

import functools

import numpy as np
import pettingzoo


def _has_line(cells, length):
    height, width = cells.shape
    padded = np.pad(cells, length)
    return any(
        np.all(
            [
                padded[length + n * down :, length + n * right :][:height, :width]
                for n in range(length)
            ],
            0,
        ).any()
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
    )


@functools.cache
def _worths(own, other):
    """Of each free cell for the mover, with best play. A board is a tuple of 9 flags."""
    worths = {}
    for cell in (n for n in range(9) if not (own[n] or other[n])):
        after = (*own[:cell], 1, *own[cell + 1 :])
        won = _has_line(np.reshape(after, (3, 3)), 3)
        worths[cell] = 1 if won else -max(_worths(other, after).values(), default=0)
    return worths


def perfect(seen, rng):
    worths = _worths(*(tuple(seen["observation"][..., side].ravel().tolist()) for side in (0, 1)))
    return rng.choice([cell for cell, worth in worths.items() if worth == max(worths.values())])


def takes_wins_and_blocks(seen, rng):
    board, columns = seen["observation"], np.flatnonzero(seen["action_mask"])
    for side in (0, 1):
        for column in rng.permutation(columns):
            cells = board[..., side].copy()
            cells[np.flatnonzero(~board[:, column].any(1))[-1], column] = 1
            if _has_line(cells, 4):
                return column
    return rng.choice(columns)


def results(name, agent, opponent, games):
    """The agent's wins, draws and losses, with each colour in turn."""
    game, rng, found = pettingzoo.make("aec", f"classic/{name}"), np.random.default_rng(0), []
    for number in range(games):
        game.reset(seed=number)
        seat = game.agents[number % 2]
        while not any(game.terminations.values()):
            seen = game.observe(game.agent_selection)
            game.step(agent.act(seen) if game.agent_selection == seat else opponent(seen, rng))
        found.append(game.rewards[seat])
    return found.count(1), found.count(0), found.count(-1)
