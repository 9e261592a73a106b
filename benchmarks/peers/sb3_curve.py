"""As much of a run's `metrics.jsonl` and `summary.json` as a curve needs, for Stable-Baselines3."""

import json
import math
import time
from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import sync_envs_normalization

EPISODES = 10


class Curve(BaseCallback):
    """Evaluates every `interval` transitions, and once more at the limit that ends the run.

    PPO would otherwise overshoot a budget to fill its rollout.
    """

    def __init__(
        self, env, interval: float, transitions: float = math.inf, seconds: float = math.inf
    ) -> None:
        super().__init__()
        self.env, self.interval, self.began, self.rows = env, interval, time.time(), []
        self.transitions, self.seconds = transitions, seconds

    def _on_step(self) -> bool:
        steps = self.num_timesteps
        going = steps < self.transitions and time.time() - self.began < self.seconds
        if going and steps < (len(self.rows) + 1) * self.interval:
            return True
        if self.model.get_vec_normalize_env():
            sync_envs_normalization(self.training_env, self.env)
        score, _ = evaluate_policy(self.model, self.env, EPISODES)
        row = {"transitions": steps, "frames": steps, "updates": self.model._n_updates}
        seconds = time.time() - self.began
        self.rows.append(row | {"wall_seconds": seconds, "eval/score": score})
        return going

    def write(self, folder: str, processor: str) -> None:
        *periodic, last = self.rows
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "metrics.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in periodic))
        ended = {"status": "finished", "final_score": last["eval/score"]}
        ended["hardware"] = {"processor": processor, "gpus": []}
        Path(folder, "summary.json").write_text(json.dumps(last | ended))
