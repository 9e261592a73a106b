"""SOAP (Vyas et al., 2024): Adam, along the axes on which a matrix's gradients are uncorrelated.

A few directions of the latent, those of the value, take nearly all of the gradient. Along the
weights' own axes they would set the size of every step, and what is finer would be learnt last.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import torch
from torch import Tensor, distributed

from frugalzero.learning.optimizer import Optimizer, views
from frugalzero.model.network import Weights, load, to_array
from frugalzero.settings.schema import OptimizerSettings

_LONGEST_SIDE = 256  # a longer one keeps its axes, since turning it would cost more than the rest
_WATCH_EVERY, _TURN_EVERY = 2, 30  # steps
_MEMORY = 0.99  # what a step keeps of the gradients' squares
_RIDGE = 1e-6


class _Side:
    """A matrix's rows or columns. Its tensors are passed so that this side comes last."""

    def __init__(self, size: int, like: Tensor) -> None:
        self.covariance = like.new_zeros((size, size))
        self.axes = torch.eye(size, device=like.device)

    def watch(self, gradient: Tensor, kept: Tensor) -> None:
        self.covariance.mul_(kept).addmm_(gradient.T, gradient)

    def turn(self, momentum: Tensor, variance: Tensor, shared: bool) -> None:
        """One step of the power method. Adam's moments go along."""
        scaled = self.covariance / self.covariance.diagonal().mean().clamp(min=1e-30)
        pulled = torch.addmm(self.axes, scaled, self.axes, beta=_RIDGE)
        order = (self.axes * pulled).sum(0).argsort(descending=True, stable=True)
        axes = torch.linalg.qr(pulled[:, order]).Q.contiguous()
        if shared:  # where sizes tie, another processor's rounding may pick other axes
            distributed.broadcast(axes, 0)
        change = self.axes.T @ axes
        momentum.copy_(momentum @ change)
        variance.copy_(variance @ change.square())
        self.axes.copy_(axes)


class Soap:
    """Adam works on the turned gradients, and gives each step as a change to be turned back."""

    def __init__(
        self, named: Mapping[str, Tensor], settings: OptimizerSettings, shared: bool = False
    ) -> None:
        """`shared`: it is one rank's, and all must agree."""
        self._named, self._decay, self._shared = named, settings.weight_decay, shared
        self._changes = {name: torch.zeros_like(each) for name, each in named.items()}
        plain = replace(settings, type="Adam", weight_decay=0.0)
        self._adam = Optimizer(self._changes, plain, _MEMORY)
        self._gradient = torch.zeros_like(self._adam.weights)
        self._gradients = dict(zip(named, views(self._gradient, [*named.values()]), strict=True))
        self._sides = {
            (name, axis): _Side(size, each)
            for name, each in named.items()
            for axis, size in enumerate(each.shape if each.dim() == 2 else ())
            if 1 < size <= _LONGEST_SIDE
        }
        self._calls = torch.zeros((), dtype=torch.int64)  # on the host, which it steers
        self._state = {"calls": self._calls} | {
            f"{kind}{axis}.{name}": tensor
            for (name, axis), side in self._sides.items()
            for kind, tensor in vars(side).items()
        }

    def state(self) -> Weights:
        return self._adam.state() | {name: to_array(each) for name, each in self._state.items()}

    def restore(self, arrays: Weights) -> None:
        self._adam.restore(arrays)
        load(self._state.items(), arrays)

    @torch.no_grad()
    def step(self, gradient: Tensor, reached: Sequence[bool], spoilt: Tensor, rate: float) -> None:
        """As `Optimizer.step`."""
        calls, names = int(self._calls.add_(1)), dict.fromkeys(compress(self._named, reached))
        sides = [(name, axis, side) for (name, axis), side in self._sides.items() if name in names]
        torch.nan_to_num(gradient * (1 - spoilt), out=self._gradient)
        if calls % _WATCH_EVERY == 0:
            kept = _MEMORY ** (_WATCH_EVERY * (1 - spoilt))
            for name, axis, side in sides:
                side.watch(_last(self._gradients[name], axis), kept)
        for name, axis, side in sides:
            _multiply(self._gradients[name], axis, side.axes)
        self._adam.weights.zero_()
        self._adam.step(self._gradient, reached, spoilt, rate)
        for name, axis, side in sides:
            _multiply(self._changes[name], axis, side.axes.T)
        weights = [self._named[name] for name in names]
        torch._foreach_mul_(weights, 1 - rate * self._decay * (1 - spoilt))
        torch._foreach_add_(weights, [self._changes[name] for name in names])
        for name, axis, side in sides if calls % _TURN_EVERY == 0 else ():
            momentum, variance = (_last(each, axis) for each in self._adam.moments(name))
            side.turn(momentum, variance, self._shared)


def _last(matrix: Tensor, axis: int) -> Tensor:
    return matrix if axis else matrix.T


def _multiply(matrix: Tensor, axis: int, by: Tensor) -> None:
    matrix.copy_(matrix @ by if axis else by.T @ matrix)
