"""One run of Stable-Baselines3 with its zoo's settings. The arguments are those of `main`.

It leaves as much of `metrics.jsonl` and `summary.json` as a curve needs.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import rl_zoo3
import torch
import yaml
from rl_zoo3.exp_manager import ExperimentManager
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import sync_envs_normalization

EVALUATIONS, EPISODES = 5, 10


class Curve(BaseCallback):
    """Ends the run at the budget, which PPO would overshoot to fill a rollout."""

    def __init__(self, env, budget: int) -> None:
        super().__init__()
        self.env, self.budget, self.began, self.rows = env, budget, time.time(), []

    def _on_step(self) -> bool:
        steps = self.num_timesteps
        if steps * EVALUATIONS >= (len(self.rows) + 1) * self.budget:
            if self.model.get_vec_normalize_env():
                sync_envs_normalization(self.training_env, self.env)
            score, _ = evaluate_policy(self.model, self.env, EPISODES)
            row = {"transitions": steps, "frames": steps, "updates": self.model._n_updates}
            self.rows.append(row | {"wall_seconds": time.time() - self.began, "eval/score": score})
        return steps < self.budget


def main(algorithm: str, task: str, seed: str, budget: str, folder: str, processor: str) -> None:
    torch.set_num_threads(1)
    zoo = Path(rl_zoo3.__file__).parent / "hyperparams" / f"{algorithm}.yml"
    known, chosen = yaml.safe_load(zoo.read_bytes()), Path(folder, "settings.yml")
    # The zoo lists MuJoCo's tasks under their previous version, and Taxi not at all.
    entry = known.get(task) or known.get(task.replace("-v5", "-v4"), known["default"])
    chosen.parent.mkdir(parents=True, exist_ok=True)
    chosen.write_text(yaml.safe_dump({task: entry}))
    manager = ExperimentManager(
        argparse.Namespace(),
        algorithm,
        task,
        folder,
        n_timesteps=int(budget),
        eval_freq=-1,
        seed=int(seed),
        config=str(chosen),
        device="cpu",
        verbose=0,
    )
    model, _ = manager.setup_experiment()
    curve = Curve(manager.create_envs(1, eval_env=True, no_log=True), int(budget))
    model.learn(int(budget), callback=curve)
    *periodic, last = curve.rows
    Path(folder, "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in periodic))
    ended = {"status": "finished", "final_score": last["eval/score"]}
    ended["hardware"] = {"processor": processor, "gpus": []}
    Path(folder, "summary.json").write_text(json.dumps(last | ended))


if __name__ == "__main__":
    main(*sys.argv[1:])
