"""Write a Minari dataset of imperfect play: `python examples/make_logs.py pendulum`.

Its id is `example/TASK-v0`, and it goes where Minari keeps its datasets.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from itertools import cycle

import gymnasium
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

Policy = Callable[[np.ndarray], np.ndarray | int]


def play(env: gymnasium.Env, policy: Policy, rng: np.random.Generator) -> EpisodeBuffer:
    observation, _ = env.reset(seed=int(rng.integers(2**31)))
    episode, ended = EpisodeBuffer(observations=[observation], actions=[], infos={}), False
    while not ended:
        episode.actions.append(policy(observation))
        observation, reward, terminated, truncated, _ = env.step(episode.actions[-1])
        episode.observations.append(observation)
        episode.rewards.append(float(reward))
        episode.terminations.append(terminated)
        episode.truncations.append(truncated)
        ended = terminated or truncated
    return episode


def noisy(env: gymnasium.Env, policy: Policy, spread: float, rng: np.random.Generator) -> Policy:
    space = env.action_space

    def act(observation: np.ndarray) -> np.ndarray:
        action = policy(observation) + spread * space.high * rng.standard_normal(space.shape)
        return action.clip(space.low, space.high).astype(space.dtype)

    return act


def mountaincar(env: gymnasium.Env, rng: np.random.Generator) -> Iterator[Policy]:
    """Push the way that the car rolls, but one time in ten at random."""

    def push(observation: np.ndarray) -> int:
        return int(rng.integers(3)) if rng.random() < 0.1 else 2 * int(observation[1] > 0)

    return cycle([push])


def pendulum(env: gymnasium.Env, rng: np.random.Generator) -> Iterator[Policy]:
    """In turn: a controller with a shaky hand, a very shaky one, and random torques."""

    def swing_up(observation: np.ndarray) -> np.ndarray:
        cos, sin, speed = observation
        if cos > 0.9:
            return np.clip([-10 * sin - 2 * speed], -2, 2)
        lacking_energy = 15 * (1 - cos) - speed**2 / 2
        return np.clip([lacking_energy * speed], -2, 2)

    random = noisy(env, lambda _: np.zeros(1), 0.7, rng)
    return cycle([noisy(env, swing_up, 0.2, rng), noisy(env, swing_up, 1.0, rng), random])


def hopper(env: gymnasium.Env, rng: np.random.Generator) -> Iterator[Policy]:
    """Ten stages of a linear policy under random search (Mania et al. 2018), each with noise."""
    weights, stages = np.zeros((3, 11)), []
    count, total, squares = 1, np.zeros(11), np.ones(11)

    def linear(weights: np.ndarray) -> Policy:
        mean = total / count
        gain = weights / np.sqrt(squares / count - mean**2)
        return lambda observation: (gain @ (observation - mean)).clip(-1, 1)

    for generation in range(1, 151):
        directions = rng.standard_normal((8, *weights.shape))
        trials = [linear(weights + sign * 0.025 * each) for each in directions for sign in (1, -1)]
        episodes = [play(env, policy, rng) for policy in trials]
        # Without most of the bonus for staying up, which standing still would earn.
        returns = np.reshape([sum(each.rewards) - 0.9 * len(each) for each in episodes], (8, 2))
        best = returns.max(1).argsort()[-4:]
        gains = (returns[best, 0] - returns[best, 1]) / returns[best].std()
        weights = weights + 0.02 / 4 * np.tensordot(gains, directions[best], 1)
        seen = np.concatenate([each.observations for each in episodes])
        count, total, squares = count + len(seen), total + seen.sum(0), squares + (seen**2).sum(0)
        if generation % 15 == 0:
            stages.append(noisy(env, linear(weights), 0.1, rng))
    return cycle(stages)


# The environment, its players, and the most episodes and transitions
TASKS = {
    "mountaincar": ("MountainCar-v0", mountaincar, 20, np.inf),
    "pendulum": ("Pendulum-v1", pendulum, np.inf, 50_000),
    "hopper": ("Hopper-v5", hopper, np.inf, 50_000),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    task = parser.parse_args().task
    game, players, most_episodes, most_transitions = TASKS[task]
    env, rng = gymnasium.make(game), np.random.default_rng(0)
    episodes, transitions = [], 0
    for policy in players(env, rng):
        episode = play(env, policy, rng)
        if len(episodes) == most_episodes or transitions + len(episode) > most_transitions:
            break
        episodes.append(episode)
        transitions += len(episode)
    warnings.filterwarnings("ignore", ".* is set to None")  # Minari asks for an author and a link
    dataset = minari.create_dataset_from_buffers(
        f"example/{task}-v0", episodes, env, algorithm_name=task, description=players.__doc__
    )
    returns = [sum(episode.rewards) for episode in episodes]
    print(
        f"{dataset.id}: {len(episodes)} episodes, {transitions:,} transitions, returns from "
        f"{min(returns):.0f} to {max(returns):.0f}, mean {np.mean(returns):.1f}"
    )


if __name__ == "__main__":
    main()
