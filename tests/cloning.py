"""Behaviour cloning, the baseline for learning from a log."""

import numpy as np
import torch
from torch import nn

STEPS, BATCH = 10_000, 256


def cloned_score(dataset, seed, episode_seeds):
    """Two hidden layers of 128, fitted to every logged action by least squares."""
    episodes = list(dataset)
    seen = torch.tensor(np.concatenate([each.observations[:-1] for each in episodes])).float()
    done = torch.tensor(np.concatenate([each.actions for each in episodes]))
    mean, std = seen.mean(0), seen.std(0)
    torch.manual_seed(seed)
    hidden = [nn.Linear(len(mean), 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()]
    network = nn.Sequential(*hidden, nn.Linear(128, done.shape[1]))
    optimizer = torch.optim.Adam(network.parameters(), 2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for batch in torch.randint(len(seen), (STEPS, BATCH)):
        optimizer.zero_grad()
        nn.functional.mse_loss(network((seen[batch] - mean) / std), done[batch]).backward()
        optimizer.step()
        schedule.step()
    network.requires_grad_(False)
    env, total = dataset.recover_environment(), 0.0
    for episode_seed in episode_seeds:
        (observation, _), ends = env.reset(seed=episode_seed), ()
        while not any(ends):
            action = network((torch.tensor(observation).float() - mean) / std).numpy()
            action = action.clip(env.action_space.low, env.action_space.high)
            observation, reward, *ends, _ = env.step(action)
            total += reward
    return total / len(episode_seeds)
