"""An inverse model: two latents in a row must tell the action between them.

python main.py exp_config=cartpole loss.factory=examples/parts/loss.py:InverseModel
"""

import math

import torch
from torch import nn
from torch.nn import functional

from frugalzero import Sizes, Unroll


class InverseModel(nn.Module):
    def __init__(self, sizes: Sizes, coeff: float = 0.5) -> None:
        super().__init__()
        self.coeff, self.discrete = coeff, sizes.discrete
        self.head = nn.Linear(2 * math.prod(sizes.latent), sizes.action)

    def forward(self, unroll: Unroll) -> dict[str, torch.Tensor]:
        latents, action = unroll.latents.flatten(2), unroll.batch.action.transpose(0, 1)
        guess = self.head(torch.cat([latents[:-1], latents[1:]], 2))  # [steps, batch, action]
        if self.discrete:
            miss = functional.cross_entropy(guess.transpose(1, 2), action, reduction="none")
        else:
            miss = (guess - action).square().sum(2)
        return {
            "loss/inverse": self.coeff * (miss * unroll.weight[:-1]).sum(),
            "latent/spread": latents[0].std(0).mean(),  # logged only
        }
