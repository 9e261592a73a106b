"""One run of Stable-Baselines3 on MinAtar. The arguments are those of `main`.

Its zoo has no settings for MinAtar. The network is that of MinAtar's paper (Young and Tian, 2019),
and the rest is the zoo's for Atari, scaled to a run of minutes.
"""

import sys

import gymnasium
import minatar.gym
import torch
from sb3_curve import Curve
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

ENDLESS = 10**8  # the clock ends a run


class Features(BaseFeaturesExtractor):
    def __init__(self, space) -> None:
        super().__init__(space, 128)
        height, width, channels = space.shape
        dense = nn.Linear(16 * (height - 2) * (width - 2), 128)
        stem = nn.Conv2d(channels, 16, 3)
        self.layers = nn.Sequential(stem, nn.ReLU(), nn.Flatten(), dense, nn.ReLU())

    def forward(self, observations):
        return self.layers(observations.permute(0, 3, 1, 2))


def main(
    algorithm: str, task: str, interval: str, seconds: str, seed: str, folder: str, processor: str
) -> None:
    torch.set_num_threads(1)
    minatar.gym.register_envs()

    def envs(count: int, first_seed: int):
        return make_vec_env(lambda: gymnasium.make(task), count, first_seed)

    common = {"seed": int(seed), "device": "cpu", "learning_rate": 2.5e-4}
    common["policy_kwargs"] = {"features_extractor_class": Features, "net_arch": []}
    if algorithm == "ppo":
        own = {"n_steps": 128, "n_epochs": 4, "batch_size": 256, "clip_range": 0.1}
        model = PPO("MlpPolicy", envs(8, int(seed)), ent_coef=0.01, **own, **common)
    else:
        own = {"buffer_size": 100_000, "learning_starts": 5000, "target_update_interval": 1000}
        own |= {"exploration_fraction": int(interval) / ENDLESS, "exploration_final_eps": 0.01}
        model = DQN("MlpPolicy", envs(1, int(seed)), **own, **common)
    curve = Curve(envs(1, int(seed) + 1000), int(interval), seconds=float(seconds.rstrip("s")))
    model.learn(ENDLESS, callback=curve)
    curve.write(folder, processor)


if __name__ == "__main__":
    main(*sys.argv[1:])
