"""What trainer ranks exchange, in the default process group."""

import torch
from torch import Tensor, distributed


def reduced(tensor: Tensor, operation: str = "sum") -> Tensor:
    """Over all ranks, in the form that can be compiled."""
    collectives, world = torch.ops._c10d_functional, distributed.group.WORLD
    assert world is not None
    result: Tensor = collectives.wait_tensor(
        collectives.all_reduce(tensor, operation, world.group_name)
    )
    return result


def unanimous(device: torch.device, vote: bool) -> bool:
    return bool(reduced(torch.tensor(int(vote), device=device), "min"))
