"""Whole episodes, side by side and all to their ends, so that short ones count no more."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from frugalzero.envs.steps import Envs
from frugalzero.roles.stacks import Stacks
from frugalzero.settings.schema import Config
from frugalzero.spec import Array, Observation, Spec

# From the environments' rows, their stacks and their legal actions.
type Actor = Callable[[Array, Observation, Array | None], Array]


class Played(NamedTuple):
    score: float
    length: int
    cut_off: bool  # by `eval.max_episode_steps`
    figures: dict[str, float]


class Table(NamedTuple):
    """Of a game."""

    seats: Array  # the actor's, in each episode
    opponent: Actor
    opener: Actor | None  # makes the first move, whoever has it


def play(
    config: Config,
    spec: Spec,
    envs: Envs,
    seeds: Sequence[int],
    actor: Actor,
    tick: Callable[[], None],
    table: Table | None = None,
) -> list[Played]:
    envs.play_as(training=False)
    rows, first = envs.reset(np.arange(len(seeds)), seeds)
    assert first is not None
    stacks = Stacks(spec, config.env.n_stack, len(seeds))
    stacks.begin(rows, first.observation, first.mask)
    scores, lengths, movers = np.zeros(len(seeds)), np.zeros(len(seeds), int), first.mover
    for move in range(config.eval.max_episode_steps):
        tick()
        seen, own = stacks.of(rows), movers == (table.seats[rows] if table else 0)
        actions = actor(rows, *seen)
        if table and table.opener and not move:
            actions = table.opener(rows, *seen)
        elif table and not own.all():
            actions[~own] = table.opponent(rows, *seen)[~own]
        step = envs.step(rows, actions)
        scores[rows] += np.where(own, step.score, -step.score)
        lengths[rows] += 1
        reward = np.sign(step.score) if config.env.clip_reward else step.score  # as it has learnt
        stacks.push(rows, actions, reward, step.observation, step.mask)
        rows, movers = rows[~step.game_over], step.mover[~step.game_over]
        if not len(rows):
            break
    return [
        Played(float(scores[row]), int(lengths[row]), row in rows, envs.figures(row))
        for row in range(len(seeds))
    ]
