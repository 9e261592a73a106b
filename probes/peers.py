"""Stable-Baselines3 on the probes, with its own defaults: `make probe-peers`.

It prints the best share that PPO and DQN or SAC reach in a probe's transitions, and PPO's in the
seconds that we took. PPO is the one that gains most from time. A memory's peer is RecurrentPPO.
"""

import argparse
import time

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, TransformObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC

from frugalzero.envs.rows import row_of
from probes import scoring
from probes.catalogue import PROBES, Probe
from probes.running import result

_ROLLOUT = 250  # PPO's own 2,048 would leave it one or two updates


def share(probe: Probe, model) -> float:
    space, state = probe.make().observation_space, None

    def act(envs, seen, starts):
        nonlocal state
        flat = np.array([spaces.flatten(space, row_of(seen, row)) for row in range(len(envs))])
        actions, state = model.predict(flat / _unit(space), state, starts, deterministic=True)
        return actions

    chance, optimum = scoring.chance_and_optimum(probe)
    return (scoring.score(probe, act) - chance) / (optimum - chance)


def _unit(space) -> np.ndarray:
    """Pixels are divided by 255, as its own image networks do."""
    return np.where(spaces.flatten_space(space).high == 255, 255, 1).astype(np.float32)


def _made(probe: Probe):
    env = probe.make()
    unit, flat = _unit(env.observation_space), FlattenObservation(env)
    space = spaces.Box(-np.inf, np.inf, unit.shape)
    return TransformObservation(flat, lambda seen: np.float32(seen / unit), space)


def shares(probe: Probe, seed: int, seconds: float) -> tuple[float, float]:
    kind, policy = (RecurrentPPO, "MlpLstmPolicy") if probe.needs else (PPO, "MlpPolicy")
    model = kind(policy, _made(probe), n_steps=_ROLLOUT, batch_size=50, seed=seed)
    began = time.process_time()
    model.learn(probe.transitions)
    left, best = seconds - (time.process_time() - began), share(probe, model)
    end = time.process_time() + left
    while time.process_time() < end:
        model.learn(_ROLLOUT, reset_num_timesteps=False)
    if other := {spaces.Discrete: DQN, spaces.Box: SAC}.get(type(model.action_space)):
        learnt = other("MlpPolicy", _made(probe), buffer_size=probe.transitions, seed=seed)
        best = max(best, share(probe, learnt.learn(probe.transitions)))
    return best, share(probe, model)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m probes.peers", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    torch.set_num_threads(1)
    print("| Probe | Ours | At equal transitions | At equal time |\n" + "| --- " * 4 + "|")
    for name, probe in PROBES.items():
        if probe.module != "games" and not isinstance(probe.make().action_space, spaces.Dict):
            ours = result(name, seed, [])
            found = ours["search"], *shares(probe, seed, ours["seconds"])
            print(f"| `{name}` | {' | '.join(f'{x:.2f}' for x in found)} |", flush=True)


if __name__ == "__main__":
    main()
