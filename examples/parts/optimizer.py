"""RMSprop, with a rate of its own for the policy.

python main.py exp_config=cartpole optimizer.factory=examples/parts/optimizer.py:rmsprop
"""

import torch
from torch import nn


def rmsprop(
    parameters: dict[str, nn.Parameter], lr: float, policy_share: float = 0.5
) -> torch.optim.Optimizer:
    policy = [each for name, each in parameters.items() if name.startswith("policy.")]
    others = [each for name, each in parameters.items() if not name.startswith("policy.")]
    groups = [{"params": others}, {"params": policy, "lr": policy_share * lr}]
    return torch.optim.RMSprop(groups, lr, alpha=0.95, eps=1e-5)
