"""Scalars as distributions over evenly spaced points, after the squashing transform h."""

import torch
from torch import Tensor, nn


def squash_scalar(x: Tensor) -> Tensor:
    """h(x) = sign(x)(sqrt(|x| + 1) - 1) + 0.001x, in a form that keeps small values exact."""
    return x / ((x.abs() + 1).sqrt() + 1) + 0.001 * x


def expand_scalar(y: Tensor) -> Tensor:
    """The inverse of h. With s = sqrt(|x| + 1) - 1, |y| = 0.001s² + 1.002s and |x| = s(s + 2)."""
    size = y.abs()
    s = size / ((0.001 * size + 0.501**2).sqrt() + 0.501)
    return torch.copysign(s * (s + 2), y)


class Support(nn.Module):
    points: Tensor  # [bins], after h

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.linspace(-1, 1, bins))

    def span(self, low: float, high: float, transformed: bool = False) -> None:
        ends = torch.tensor([low, high])
        low, high = (ends if transformed else squash_scalar(ends)).tolist()
        self.points.copy_(torch.linspace(low, high, len(self.points)))

    def largest(self) -> Tensor:
        """In size, of the scalars that it can hold."""
        return expand_scalar(self.points.abs().max())

    def mean_point(self, logits: Tensor) -> Tensor:
        # Not a matrix product, which mixed precision would round.
        return (logits.float().softmax(-1) * self.points).sum(-1)

    def decode(self, logits: Tensor) -> Tensor:
        return expand_scalar(self.mean_point(logits))

    def cross_entropy(self, logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss against each target split between two points, and whether it was clamped."""
        last = len(self.points) - 1
        low, high = self.points[0], self.points[last]
        exact = (squash_scalar(target) - low) * (last / (high - low))
        position = exact.clamp(0, last)
        distance = position[..., None] - torch.arange(last + 1, device=position.device)
        loss = -((1 - distance.abs()).clamp(min=0) * logits.float().log_softmax(-1)).sum(-1)
        return loss, (exact - position).abs() > 1e-3
