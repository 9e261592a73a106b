"""The compact family's encoder of images and grids: one convolution, then one dense layer.

It reads a grid, or an image's thumbnail, with each number standardised. A still background is
then near 0, and whatever moves stands out.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from frugalzero.model.thumbnails import blur, thumbnail_shape
from frugalzero.settings.schema import ModelSettings
from frugalzero.spec import Part

MOST_PATCHES = 10  # along a side


def read_shape(part: Part) -> tuple[int, ...]:
    return thumbnail_shape(part.shape) if part.kind == "image" else part.shape


class Layout(NamedTuple):
    """Where the patches lie, on planes with a margin of zeros. Neighbours overlap."""

    side: int
    stride: int
    margin: int  # above and to the left; the other two are as wide as the last patch needs
    rows: int
    columns: int

    @classmethod
    def of(cls, part: Part) -> "Layout":
        _, height, width = read_shape(part)
        stride = -(-max(height, width) // MOST_PATCHES)
        side = max(3, 2 * stride)
        return cls(side, stride, (side - stride) // 2, -(-height // stride), -(-width // stride))

    @property
    def padded(self) -> tuple[int, int]:
        overhang = self.side - self.stride
        return self.rows * self.stride + overhang, self.columns * self.stride + overhang


def decoded_size(part: Part) -> int:
    """A decoder tells one number for each channel of a patch."""
    layout = Layout.of(part)
    return part.shape[0] * layout.rows * layout.columns


class Shrink(nn.Module):
    rows: Tensor
    columns: Tensor

    def __init__(self, before: tuple[int, ...], after: tuple[int, ...]) -> None:
        super().__init__()
        self.after = after[-2:]
        for name, axis in (("rows", -2), ("columns", -1)):
            weights = torch.tensor(blur(before[axis], after[axis]))
            self.register_buffer(name, weights, persistent=False)

    def forward(self, planes: Tensor) -> Tensor:
        if planes.shape[-2:] == self.after:
            return planes.float()
        # bfloat16 would round away what little is left once the background is subtracted.
        with torch.autocast("cuda" if planes.is_cuda else "cpu", enabled=False):
            return self.rows @ (planes.float() @ self.columns.T)


class PatchEncoder(nn.Module):
    def __init__(self, part: Part, n_stack: int, settings: ModelSettings) -> None:
        super().__init__()
        self.layout = layout = Layout.of(part)
        self.channels, features = part.shape[0], settings.num_channels // 2
        # The network applies these two: before it standardises, and for the decoder's target.
        self.to_thumbnail = Shrink(part.shape, read_shape(part))
        self.to_target = Shrink(read_shape(part), (layout.rows, layout.columns))
        self.stem = nn.Conv2d(n_stack * self.channels, features, layout.side, layout.stride)
        self.dense = nn.Linear(layout.rows * layout.columns * features, settings.rep_net_shape)
        # It gives a picture that is mostly background the same weight as a vector beside it.
        self.norm = nn.LayerNorm(settings.rep_net_shape)

    def forward(self, planes: Tensor) -> Tensor:
        """From [n, n_stack * channels, ...]. Older frames are read as differences from the next."""
        channels, margin, (height, width) = self.channels, self.layout.margin, self.layout.padded
        # The differences are taken in the kernel, which is far smaller than the planes.
        kernel = self.stem.weight
        kernel = kernel - functional.pad(kernel[:, :-channels], (0, 0, 0, 0, channels, 0))
        below, right = height - margin - planes.shape[2], width - margin - planes.shape[3]
        planes = functional.pad(planes, (margin, right, margin, below))
        features = functional.conv2d(planes, kernel, self.stem.bias, self.stem.stride).relu()
        out: Tensor = self.norm(self.dense(features.permute(0, 2, 3, 1).flatten(1)))
        return out
