"""Twin value heads, of which the more cautious counts. The rest of the network stays.

python main.py exp_config=pendulum network.factory=examples/parts/twin_value.py:Twins
"""

import math

import torch
from torch import nn

from frugalzero import Sizes


class Twins:
    def __init__(self, sizes: Sizes, width: int = 128) -> None:
        self.value = TwinValue(math.prod(sizes.latent), width, sizes.value)


class TwinValue(nn.Module):
    def __init__(self, size: int, width: int, bins: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Flatten(), nn.Linear(size, width), nn.SiLU(), nn.Linear(width, bins))
            for _ in range(2)
        )

    def forward(self, latent: torch.Tensor) -> torch.Tensor:
        first, second = (head(latent) for head in self.heads)
        if self.training:  # each learns from every other row
            takes_first = torch.arange(latent.shape[0], device=latent.device) % 2 == 0
        else:  # in targets and in the search
            bins = torch.arange(first.shape[1], device=latent.device)
            takes_first = ((first.softmax(1) - second.softmax(1)) * bins).sum(1) < 0
        return torch.where(takes_first[:, None], first, second)
