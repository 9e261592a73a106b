"""Image augmentation, on the device that the frames are on. `noise` is standard normal."""

import torch
from torch import Tensor
from torch.nn import functional


def shift(frames: Tensor, noise: Tensor) -> Tensor:
    """Move each sample of [n, frames, channels, height, width] by up to a 24th of its side.

    That is the paper's 4 pixels at 96. `noise` is [n, 2].
    """
    height, width = frames.shape[-2:]
    pad = min(4, min(height, width) // 24)
    if pad == 0:
        return frames
    offset = (torch.special.ndtr(noise) * (2 * pad + 1)).long().clamp(max=2 * pad)
    padded = functional.pad(frames.flatten(1, 2), (pad,) * 4, mode="replicate")
    crops = padded.unfold(2, height, 1).unfold(3, width, 1)
    samples = torch.arange(len(frames), device=frames.device)
    return crops[samples, :, offset[:, 0], offset[:, 1]].reshape(frames.shape)


def brightness(noise: Tensor) -> Tensor:
    return 1 + 0.05 * noise.clamp(-2, 2)
