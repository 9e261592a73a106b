"""What trainer ranks exchange, in the default process group."""

import torch
from torch import Tensor, distributed


def reduced(tensor: Tensor, operation: str = "sum") -> Tensor:
    """Over all ranks: the sum, min or max."""
    result: Tensor = torch.ops.frugalzero.reduced(tensor, operation)
    return result


def unanimous(device: torch.device, vote: bool) -> bool:
    return bool(reduced(torch.tensor(int(vote), device=device), "min"))


def _reduce(tensor: Tensor, operation: str) -> Tensor:
    result = tensor.clone(memory_format=torch.contiguous_format)
    distributed.all_reduce(result, getattr(distributed.ReduceOp, operation.upper()))
    return result


# Compiled code holds Python's lock, which gloo's threads need. So it must come back here to wait,
# and not use torch's own traceable collectives.
_LIBRARY = torch.library.Library("frugalzero", "DEF")
_LIBRARY.define("reduced(Tensor tensor, str operation) -> Tensor")
_LIBRARY.impl("reduced", _reduce, "CompositeExplicitAutograd")
_LIBRARY.impl("reduced", lambda tensor, _: tensor.new_empty(tensor.shape), "Meta")
