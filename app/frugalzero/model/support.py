"""Scalars as distributions over bins: the paper's way, and one that gives true expectations."""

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


class SquashedSupport(nn.Module):
    """The paper's. It splits and averages after h, which shrinks rare large outcomes."""

    points: Tensor  # [bins], after h

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.linspace(-1, 1, bins))

    def span(self, low: float, high: float, transformed: bool = False) -> None:
        self.points.copy_(_squashed_points(low, high, transformed, len(self.points)))

    def largest(self) -> Tensor:
        """In size, of the scalars that it can hold."""
        return expand_scalar(self.points.abs().max())

    def decode(self, logits: Tensor) -> Tensor:
        # Not a matrix product, which mixed precision would round.
        return expand_scalar((logits.float().softmax(-1) * self.points).sum(-1))

    def loss(self, logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss against each target split between two points, and whether it was clamped."""
        last = len(self.points) - 1
        low, high = self.points[0], self.points[last]
        exact = (squash_scalar(target) - low) * (last / (high - low))
        position = exact.clamp(0, last)
        distance = position[..., None] - torch.arange(last + 1, device=position.device)
        loss = -((1 - distance.abs()).clamp(min=0) * logits.float().log_softmax(-1)).sum(-1)
        return loss, (exact - position).abs() > 1e-3


class RawSupport(nn.Module):
    """Splits and averages in the scalar's own units, so its mean is the targets' mean."""

    points: Tensor  # [bins], rising
    prior: Tensor  # [bins], added to the logits
    centre: Tensor  # what the points are measured from

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.register_buffer("points", torch.linspace(-1, 1, bins))
        self.register_buffer("prior", torch.zeros(bins))
        self.register_buffer("centre", torch.zeros(()))

    def span(self, low: float, high: float, transformed: bool = False) -> None:
        self.points.copy_(expand_scalar(_squashed_points(low, high, transformed, len(self.points))))
        self.prior.zero_()

    def span_all(self, unit: float, usual: float) -> None:
        """Fine around `unit`, and ever coarser out to 16 million of it, so none need ever move.

        Beyond `usual` units a bin starts unlikely, or a trace of chance there would rule the mean.
        """
        bins = len(self.points)
        even = (2 * torch.arange(bins, dtype=torch.float64) + 1 - bins) / (bins - 1)
        units = 0.5 * torch.sinh(8 * even + 10 * even**9)
        self.points.copy_(unit * units)
        self.prior.copy_(-2 * torch.log1p(units.abs() / usual))

    def decode(self, logits: Tensor) -> Tensor:
        return self.centre + ((logits.float() + self.prior).softmax(-1) * self.points).sum(-1)

    def loss(self, logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss against each target split between two points, and whether it was clamped."""
        points, gaps, target = self.points, self.points.diff(), target - self.centre
        held = target.clamp(points[0], points[-1])
        beyond = held[..., None] - points
        below, above = torch.cat([gaps[:1], gaps]), torch.cat([gaps, gaps[-1:]])
        shares = (1 - torch.maximum(beyond / above, -beyond / below)).clamp(min=0)
        loss = -(shares * (logits.float() + self.prior).log_softmax(-1)).sum(-1)
        return loss, (target - held).abs() > 1e-3 * gaps[0]


def _squashed_points(low: float, high: float, transformed: bool, bins: int) -> Tensor:
    ends = torch.tensor([low, high])
    low, high = (ends if transformed else squash_scalar(ends)).tolist()
    return torch.linspace(low, high, bins)
