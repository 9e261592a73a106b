"""Random Fourier features, which stay frozen, under one trained layer.

python main.py exp_config=pendulum encoder.factory=examples/parts/encoder.py:Fourier
"""

import math

import torch
from torch import nn

from frugalzero import Sizes


class Fourier(nn.Module):
    def __init__(self, sizes: Sizes, features: int = 64, bandwidth: float = 0.5) -> None:
        super().__init__()
        size, self.latent = sum(map(math.prod, sizes.inputs.values())), sizes.latent
        self.frequencies = nn.Linear(size, features, bias=False).requires_grad_(False)
        nn.init.normal_(self.frequencies.weight, std=bandwidth)
        width = math.prod(sizes.latent)
        self.top = nn.Sequential(nn.Linear(2 * features, width), nn.LayerNorm(width))

    def forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        phases = self.frequencies(torch.cat([part.flatten(1) for part in inputs.values()], 1))
        return self.top(torch.cat([phases.sin(), phases.cos()], 1)).unflatten(1, self.latent)
