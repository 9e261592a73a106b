"""Image augmentation, on the device that the frames are on."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional


def shift(frames: Tensor, noise: Tensor) -> Tensor:
    """Move each sample of [n, frames, channels, height, width] by up to a 24th of its side.

    That is the paper's 4 pixels at 96. `noise` is [n, 2], standard normal.
    """
    height, width = frames.shape[-2:]
    pad = min(4, min(height, width) // 24)
    if pad == 0:
        return frames
    offset = (torch.special.ndtr(noise) * (2 * pad + 1)).long().clamp(max=2 * pad)
    padded = functional.pad(frames.flatten(1, 2), (pad,) * 4, mode="replicate")
    crops = padded.unfold(2, height, 1).unfold(3, width, 1)
    samples = torch.arange(len(frames), device=frames.device)
    return crops[samples, :, offset[:, 0], offset[:, 1]].view_as(frames)


def augment(stacks: Tensor, noise: Tensor, kinds: Collection[str]) -> Tensor:
    """`noise` is [n, 3]: two for the shift and one for the brightness."""
    if "shift" in kinds:
        stacks = shift(stacks, noise[:, :2])
    if "intensity" in kinds:
        stacks = stacks * (1 + 0.05 * noise[:, 2].clamp(-2, 2)).view(-1, 1, 1, 1, 1)
    return stacks
