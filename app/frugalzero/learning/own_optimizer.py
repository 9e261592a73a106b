"""A user's optimizer, in place of the built-in ones."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from frugalzero.errors import Refused
from frugalzero.learning.optimizer import views
from frugalzero.model.network import Weights, to_array
from frugalzero.parts.files import build_part
from frugalzero.settings.schema import OptimizerSettings

_OUTLINE = "optimizer.outline"  # its `state_dict` as JSON, with a name in place of each tensor


class OwnOptimizer:
    def __init__(self, parameters: Mapping[str, Tensor], settings: OptimizerSettings) -> None:
        self._parameters = list(parameters.values())
        trained = {name: each for name, each in parameters.items() if each.requires_grad}
        self._optimizer = build_part("optimizer", settings, trained, settings.lr)
        if not isinstance(self._optimizer, torch.optim.Optimizer):
            raise Refused("optimizer.factory must give a torch.optim.Optimizer.")
        self._shares = [group["lr"] / settings.lr for group in self._optimizer.param_groups]

    def step(self, gradient: Tensor, reached: Sequence[bool], spoilt: Tensor, rate: float) -> None:
        if spoilt:
            return
        gradients = views(gradient, self._parameters)
        for parameter, own, known in zip(self._parameters, gradients, reached, strict=True):
            parameter.grad = own if known else None
        for group, share in zip(self._optimizer.param_groups, self._shares, strict=True):
            group["lr"] = share * rate
        self._optimizer.step()

    def state(self) -> Weights:
        arrays: Weights = {}

        def outlined(value: Any) -> Any:
            if isinstance(value, Tensor):
                arrays[name := f"optimizer.{len(arrays)}"] = to_array(value)
                return {"tensor": name}
            if isinstance(value, dict):
                return {"items": [[key, outlined(each)] for key, each in value.items()]}
            return [*map(outlined, value)] if isinstance(value, list | tuple) else value

        outline = json.dumps(outlined(self._optimizer.state_dict()))
        return arrays | {_OUTLINE: np.frombuffer(outline.encode(), np.uint8)}

    def restore(self, arrays: Weights) -> None:
        def rebuilt(node: dict[str, Any]) -> Any:
            return torch.tensor(arrays[node["tensor"]]) if "tensor" in node else dict(node["items"])

        if _OUTLINE not in arrays:
            raise Refused("The run was made without optimizer.factory. Leave it out.")
        self._optimizer.load_state_dict(json.loads(arrays[_OUTLINE].tobytes(), object_hook=rebuilt))
