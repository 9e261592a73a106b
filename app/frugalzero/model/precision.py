"""Float32 that is what it says."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """Left to itself, cuDNN rounds a float32 convolution's inputs to 10 bits on recent cards."""
    if device.type != "cuda":
        yield
        return
    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before
