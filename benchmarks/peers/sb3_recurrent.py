"""sb3-contrib's RecurrentPPO, with its defaults: `TASK TRANSITIONS SEED` prints its score.

A task is a Gymnasium id, or `file.py:function`.
"""

import runpy
import sys

import gymnasium
import torch
from gymnasium.wrappers import FlattenObservation
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.evaluation import evaluate_policy

EPISODES = 100


def main(task: str, transitions: str, seed: str) -> None:
    torch.set_num_threads(1)
    file, _, name = task.partition(":")
    env = runpy.run_path(file)[name]() if file.endswith(".py") else gymnasium.make(task)
    model = RecurrentPPO("MlpLstmPolicy", FlattenObservation(env), seed=int(seed), device="cpu")
    model.learn(int(transitions))
    print(task, evaluate_policy(model, model.get_env(), EPISODES)[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
