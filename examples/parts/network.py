"""A whole network, with a GRU for the dynamics.

python main.py exp_config=cartpole network.factory=examples/parts/network.py:Recurrent
"""

import math

import torch
from torch import nn

from frugalzero import Sizes


class Recurrent:
    def __init__(self, sizes: Sizes, width: int = 64) -> None:
        def head(outputs: int) -> nn.Module:
            last = nn.Linear(2 * width, outputs)
            nn.init.zeros_(last.weight)  # so that the first searches see no value
            nn.init.zeros_(last.bias)
            return nn.Sequential(nn.Linear(width, 2 * width), nn.SiLU(), last)

        self.representation = Representation(sum(map(math.prod, sizes.inputs.values())), width)
        self.dynamics = Dynamics(sizes.action, width)
        self.reward, self.value = head(sizes.reward), head(sizes.value)
        self.policy = head(sizes.policy)


class Representation(nn.Module):
    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(size, 2 * width), nn.SiLU(), nn.Linear(2 * width, width), nn.LayerNorm(width)
        )

    def forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.layers(torch.cat([part.flatten(1) for part in inputs.values()], 1))


class Dynamics(nn.Module):
    def __init__(self, action_size: int, width: int) -> None:
        super().__init__()
        self.cell, self.norm = nn.GRUCell(action_size, width), nn.LayerNorm(width)

    def forward(self, latent: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
        return self.norm(self.cell(action, latent))
