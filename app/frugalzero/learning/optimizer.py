"""The optimizers and their schedule.

The weights become views of one vector, so that a step is one call of torch's fused kernel.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from frugalzero.model.network import Weights, load, to_array
from frugalzero.settings.schema import OptimizerSettings


def learning_rate(settings: OptimizerSettings, update: int, online: int, total: int) -> float:
    """For the update that follows `update` earlier ones. `online` of the `total` are paced."""
    warm_up = int(settings.lr_warm_up * online)
    if update < warm_up:
        return settings.lr * (update + 1) / warm_up
    if settings.lr_decay_type == "cosine":
        done = (update - warm_up) / max(1, total - warm_up)
        return settings.lr * (1 + math.cos(math.pi * done)) / 2
    return settings.lr * settings.lr_decay_rate ** ((update - warm_up) // settings.lr_decay_steps)


def _room(parameter: Tensor) -> int:
    """Its length in a joined vector. CUDA's kernels fault unless each is aligned to 16 bytes."""
    size = parameter.numel()
    return size if parameter.is_cpu else size + -size % (16 // parameter.element_size())


def flattened(parameter: Tensor, values: Tensor | None) -> Tensor:
    """A number for each of its weights, in the order in which those lie in memory."""
    if values is None:
        return parameter.new_zeros(_room(parameter))
    axes = sorted(range(parameter.dim()), key=parameter.stride, reverse=True)
    flat, gap = values.permute(axes).flatten(), _room(parameter) - parameter.numel()
    return torch.nn.functional.pad(flat, (0, gap)) if gap else flat


def views(joined: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """The inverse of `flattened`, for all of them."""
    pieces = zip(parameters, joined.split([_room(each) for each in parameters]), strict=True)
    return [piece.as_strided(each.shape, torch.empty_like(each).stride()) for each, piece in pieces]


class Optimizer:
    def __init__(
        self, named: Mapping[str, Tensor], settings: OptimizerSettings, beta2: float = 0.999
    ) -> None:
        self.settings, self._beta2, parameters = settings, beta2, list(named.values())
        self._sizes = [_room(each) for each in parameters]
        weights = torch.cat([flattened(each, each.detach()) for each in parameters])
        for parameter, view in zip(parameters, views(weights, parameters), strict=True):
            parameter.data = view
        kinds = ("momentum",) if settings.type == "SGD" else ("momentum", "variance")
        moments = {kind: torch.zeros_like(weights) for kind in kinds}
        self.weights, self._joined = weights, [weights, *moments.values()]
        self._steps = weights.new_zeros(len(parameters))
        by_kind = {kind: views(each, parameters) for kind, each in moments.items()}
        if settings.type != "SGD":
            by_kind["steps"] = list(self._steps)
        self._state = {
            f"{kind}.{name}": tensor
            for kind, tensors in by_kind.items()
            for name, tensor in zip(named, tensors, strict=True)
        }
        self._in_step = True  # all parameters have made equally many steps

    def moments(self, name: str) -> tuple[Tensor, Tensor]:
        return self._state[f"momentum.{name}"], self._state[f"variance.{name}"]

    def state(self) -> Weights:
        return {name: to_array(tensor) for name, tensor in self._state.items()}

    def restore(self, arrays: Weights) -> None:
        load(self._state.items(), arrays)
        self._in_step = bool((self._steps == self._steps[0]).all())

    def step(self, gradient: Tensor, reached: Sequence[bool], spoilt: Tensor, rate: float) -> None:
        """Does nothing if `spoilt` is 1.

        A parameter that the loss has not reached, such as a frozen one, neither moves nor decays.
        """
        self._in_step &= all(reached)
        if self._in_step:
            self._steps += 1 - spoilt
            pieces = [[each] for each in (gradient, *self._joined, self._steps[0])]
        else:
            self._steps += (1 - spoilt) * self._steps.new_tensor(reached)
            split = [each.split(self._sizes) for each in (gradient, *self._joined)]
            pieces = [list(compress(each, reached)) for each in (*split, self._steps)]
        gradients, weights, *moments, steps = pieces
        settings = self.settings
        shared: dict[str, Any] = {
            "lr": rate,
            "weight_decay": settings.weight_decay,
            "found_inf": spoilt,
            "maximize": False,
        }
        if settings.type == "SGD":
            torch._fused_sgd_(
                weights,
                gradients,
                moments[0],
                momentum=settings.momentum,
                dampening=0.0,
                nesterov=False,
                is_first_step=False,
                **shared,
            )
        else:
            adam = torch._fused_adamw_ if settings.type == "AdamW" else torch._fused_adam_
            adam(
                weights,
                gradients,
                moments[0],
                moments[1],
                [],
                steps,
                beta1=0.9,
                beta2=self._beta2,
                eps=1e-8,
                amsgrad=False,
                **shared,
            )
