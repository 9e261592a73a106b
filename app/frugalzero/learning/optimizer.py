"""The optimizers and their schedule.

They use torch's fused functional steps: clipping and the check for a bad gradient happen inside
the one kernel, the state is plain tensors, and `torch.optim`'s slow imports are not needed.
"""

import math

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from frugalzero.settings.schema import Config


def learning_rate(config: Config, update: int) -> float:
    """The rate for the update that follows `update` earlier ones."""
    settings = config.optimizer
    warm_up = int(settings.lr_warm_up * config.online_updates)
    if update < warm_up:
        return settings.lr * (update + 1) / warm_up
    if settings.lr_decay_type == "cosine":
        done = (update - warm_up) / max(1, config.total_updates - warm_up)
        return settings.lr * (1 + math.cos(math.pi * done)) / 2
    return settings.lr * settings.lr_decay_rate ** ((update - warm_up) // settings.lr_decay_steps)


class Optimizer:
    def __init__(self, parameters: list[Tensor], config: Config) -> None:
        self.parameters, self.config = parameters, config
        self.state = {"momentum": [torch.zeros_like(p) for p in parameters]}
        if config.optimizer.type != "SGD":
            self.state["variance"] = [torch.zeros_like(p) for p in parameters]
            self.state["steps"] = [p.new_zeros(()) for p in parameters]

    @torch.no_grad()
    def step(self, rate: float | Tensor) -> Tensor:
        """Apply and clear the gradients, unless their norm, which is returned, is not finite."""
        settings = self.config.optimizer
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        divisor = (norm / self.config.train.max_grad_norm).clamp(min=1)
        not_finite = (~norm.isfinite()).float()
        if settings.type == "SGD":
            sgd(
                self.parameters,
                gradients,
                list(self.state["momentum"]),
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
                self.parameters,
                gradients,
                self.state["momentum"],
                self.state["variance"],
                [],
                self.state["steps"],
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
