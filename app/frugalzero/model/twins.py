"""A value as the smaller of two regressions.

A search over continuous actions finds the errors of one head, and bootstrapping piles them up.
Two heads err in different places. They agree where there are data, however noisy those are.
"""

import torch
from torch import Tensor, nn

_RATE = 0.02  # at which the two mean squares follow the batches
_UNIT_SHARE = 0.5  # of the targets' standard deviation
_LEAST_UNIT = 0.1  # in typical rewards
_LEAST_MISS = 0.02  # in units


class TwinHeads(nn.ModuleList):
    def forward(self, latent: Tensor) -> Tensor:
        return torch.cat([head(latent) for head in self], -1)


class TwinSupport(nn.Module):
    """Reads the heads' outputs, [..., 2], as a support reads logits."""

    centre: Tensor
    unit: Tensor  # what an output of 1 is worth
    squares: Tensor  # [2] running means: of the targets about their own, and of the misses

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(()))
        self.register_buffer("unit", torch.ones(()))
        self.register_buffer("squares", torch.ones(2))

    def decode(self, outputs: Tensor) -> Tensor:
        return self.centre + self.unit * outputs.float().amin(-1)

    def loss(self, outputs: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """As for a Gaussian of the usual miss, so that no scale changes its weight. None clamps."""
        usual = self.squares[1] + (_LEAST_MISS * self.unit) ** 2
        misses = self.centre + self.unit * outputs.float() - target[..., None]
        return misses.square().mean(-1) / (2 * usual), torch.zeros_like(target, dtype=torch.bool)

    def follow(self, squares: Tensor) -> None:
        self.squares.add_(torch.nan_to_num(_RATE * (squares - self.squares)))

    def rescale(self, factor: Tensor) -> None:
        self.centre.mul_(factor)
        self.unit.mul_(factor)
        self.squares.mul_(factor**2)

    @torch.no_grad()
    def fit_unit(self, heads: nn.Module) -> None:
        """No prediction changes (van Hasselt et al., 2016)."""
        unit = (_UNIT_SHARE * self.squares[0].sqrt()).clamp(min=_LEAST_UNIT)
        for head in heads.children():
            for parameter in [*head.children()][-1].parameters():
                parameter.mul_(self.unit / unit)
        self.unit.copy_(unit)
