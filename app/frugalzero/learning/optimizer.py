"""The optimizers and their schedule.

They use torch's fused functional steps: clipping and the check for a bad gradient happen inside
the one kernel, the state is plain tensors, and `torch.optim`'s slow imports are not needed.
"""

import math
from itertools import compress

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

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


class Optimizer:
    def __init__(
        self, parameters: list[Tensor], settings: OptimizerSettings, max_norm: float
    ) -> None:
        self.parameters, self.settings, self.max_norm = parameters, settings, max_norm
        self.state = {"momentum": [torch.zeros_like(p) for p in parameters]}
        if settings.type != "SGD":
            self.state["variance"] = [torch.zeros_like(p) for p in parameters]
            self.state["steps"] = [p.new_zeros(()) for p in parameters]

    @torch.no_grad()
    def step(self, rate: float | Tensor) -> Tensor:
        """Apply and clear the gradients, unless their norm, which is returned, is not finite.

        A parameter without a gradient, such as a frozen one, neither moves nor decays.
        """
        settings = self.settings
        reached = [p.grad is not None for p in self.parameters]
        parameters = list(compress(self.parameters, reached))
        state = {kind: list(compress(each, reached)) for kind, each in self.state.items()}
        gradients = [p.grad for p in parameters if p.grad is not None]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        divisor = (norm / self.max_norm).clamp(min=1)
        not_finite = (~norm.isfinite()).float()
        if settings.type == "SGD":
            sgd(
                parameters,
                gradients,
                list(state["momentum"]),
                fused=True,
                grad_scale=divisor,
                found_inf=not_finite,
                weight_decay=settings.weight_decay,
                momentum=settings.momentum,
                lr=rate,  # type: ignore[arg-type]
                dampening=0.0,
                nesterov=False,
                maximize=False,
            )
        else:
            adam(
                parameters,
                gradients,
                state["momentum"],
                state["variance"],
                [],
                state["steps"],
                fused=True,
                grad_scale=divisor,
                found_inf=not_finite,
                decoupled_weight_decay=settings.type == "AdamW",
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=settings.weight_decay,
                eps=1e-8,
                maximize=False,
            )
        for parameter in self.parameters:
            parameter.grad = None
        return norm  # type: ignore[no-any-return]
