"""LightZero's stock EfficientZero on CartPole-v0. Appends each evaluation to a file, as JSON."""

import json
import sys
from pathlib import Path
from statistics import fmean

from lzero.entry import train_muzero
from lzero.worker import MuZeroEvaluator
from zoo.classic_control.cartpole.config import cartpole_efficientzero_config as stock

seed, log = int(sys.argv[1]), Path(sys.argv[2])
evaluate = MuZeroEvaluator.eval


def logged(self, save, updates, steps):
    stop, found = evaluate(self, save, updates, steps)
    row = {"transitions": steps, "eval/score": fmean(map(float, found["eval_episode_return"]))}
    with log.open("a") as file:
        print(json.dumps(row), file=file)
    return stop, found


MuZeroEvaluator.eval = logged
stock.main_config.policy.update(cuda=False, eval_freq=100)
stock.create_config.env_manager.type = "base"
train_muzero([stock.main_config, stock.create_config], seed=seed)
