"""One run of Stable-Baselines3 with its zoo's settings. The arguments are those of `main`.

The budget is in transitions or, as in `90s`, in seconds. A run for a time keeps the zoo's own
number of transitions, which its schedules follow, and ends there if that comes first.
"""

import argparse
import math
import sys
from pathlib import Path

import rl_zoo3
import torch
import yaml
from rl_zoo3.exp_manager import ExperimentManager
from sb3_curve import Curve

EVALUATIONS = 5


def main(algorithm: str, task: str, budget: str, seed: str, folder: str, processor: str) -> None:
    torch.set_num_threads(1)
    zoo = Path(rl_zoo3.__file__).parent / "hyperparams" / f"{algorithm}.yml"
    known, chosen = yaml.safe_load(zoo.read_bytes()), Path(folder, "settings.yml")
    # The zoo lists MuJoCo's tasks under their previous version, and Taxi not at all.
    entry = known.get(task) or known.get(task.replace("-v5", "-v4"), known["default"])
    chosen.parent.mkdir(parents=True, exist_ok=True)
    chosen.write_text(yaml.safe_dump({task: entry}))
    timed = budget.endswith("s")
    transitions = int(entry["n_timesteps"] if timed else budget)
    manager = ExperimentManager(
        argparse.Namespace(),
        algorithm,
        task,
        folder,
        n_timesteps=transitions,
        eval_freq=-1,
        seed=int(seed),
        config=str(chosen),
        device="cpu",
        verbose=0,
    )
    model, _ = manager.setup_experiment()
    env = manager.create_envs(1, eval_env=True, no_log=True)
    seconds = float(budget.rstrip("s")) if timed else math.inf
    curve = Curve(env, transitions / EVALUATIONS, transitions, seconds)
    model.learn(transitions, callback=curve)
    curve.write(folder, processor)


if __name__ == "__main__":
    main(*sys.argv[1:])
