"""How far an agent has come from chance to the optimum, and how true its values are."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env
from gymnasium.vector.utils import concatenate, create_empty_array

from frugalzero.agent import Agent
from frugalzero.envs.rows import row_of
from probes import games
from probes.catalogue import Probe

EPISODES, VALUED_EPISODES = 100, 16
_NEGLIGIBLE = 0.01  # a discount after which rewards are left out of a return

# From the environments, their observations, and which of them have just begun.
Policy = Callable[[Sequence[Env], Any, np.ndarray], Sequence[Any]]


class Scores(NamedTuple):
    search: float  # 0 is chance, and 1 the optimum
    policy: float  # the same without a search
    value_error: float  # of first states, as a share of their return or, if larger, of that way


def rewards(probe: Probe, policy: Policy, episodes: int, steps: int | None = None) -> np.ndarray:
    """Expected ones, as [steps, episodes]. With `steps`, a time limit ends nothing."""
    envs = [probe.make() for _ in range(episodes)]
    seen = [env.reset(seed=seed)[0] for seed, env in enumerate(envs)]
    space, over, paid = envs[0].observation_space, np.zeros(episodes, bool), []
    while not over.all() and len(paid) != steps:
        together = concatenate(space, seen, create_empty_array(space, episodes))
        actions = policy(envs, together, np.full(episodes, not paid))
        paid.append(np.zeros(episodes))
        for n in np.flatnonzero(~over):
            seen[n], _, terminated, truncated, info = envs[n].step(row_of(actions, n))
            paid[-1][n], over[n] = info["expected"], terminated or (truncated and steps is None)
    return np.array(paid)


def score(probe: Probe, policy: Policy, episodes: int = EPISODES) -> float:
    return float(rewards(probe, policy, episodes).sum(0).mean())


def chance_and_optimum(probe: Probe) -> tuple[float, float]:
    env = probe.make()
    env.action_space.seed(0)
    chance = score(probe, lambda envs, *_: [env.action_space.sample() for _ in envs], 4 * EPISODES)
    if hasattr(env, "optimum"):
        return chance, env.optimum
    return chance, score(probe, lambda envs, *_: [each.best() for each in envs])


def _in_a_game(agent: Agent) -> Scores:
    rng = np.random.default_rng(0)
    chance = games.wins(lambda seen: 1 + rng.choice(np.flatnonzero(seen["action_mask"])))
    won = [games.wins(partial(agent.act, search=search)) for search in (True, False)]
    return Scores(*((x - chance) / (1 - chance) for x in won), games.value_error(agent.value))


def scores(probe: Probe, agent: Agent) -> Scores:
    if probe.module == "games":
        return _in_a_game(agent)

    def acting(search: bool) -> Policy:
        agent.reset()
        return lambda _, seen, starts: agent.act_batch(seen, None, starts, search=search)

    chance, optimum = chance_and_optimum(probe)
    way, gamma = optimum - chance, agent.config.gamma
    shares = [(score(probe, acting(search)) - chance) / way for search in (True, False)]
    steps = round(np.log(_NEGLIGIBLE) / np.log(min(gamma, 0.999)))
    paid = rewards(probe, acting(True), VALUED_EPISODES, steps)
    earned = float((gamma ** np.arange(len(paid)) @ paid).mean())
    agent.reset()
    foreseen = fmean(agent.value(probe.make().reset(seed=n)[0]) for n in range(VALUED_EPISODES))
    return Scores(*shares, (foreseen - earned) / max(abs(earned), way))
