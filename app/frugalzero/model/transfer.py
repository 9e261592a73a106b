"""From the host's arrays to a device's tensors, without waiting for the device."""

import warnings

import torch
from torch import Tensor

from frugalzero.spec import Array

# Arrays in Ray's shared memory are read-only, and we only read them.
warnings.filterwarnings("ignore", "The given NumPy array is not writable")


def to_device(array: Array | Tensor, device: torch.device) -> Tensor:
    """On a CPU, a view. To a GPU it goes through pinned memory. A tensor is already there."""
    if isinstance(array, Tensor):
        return array
    tensor = torch.from_numpy(array)
    if device.type == "cpu":
        return tensor
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
