"""Shrinking a picture with overlapping weights, so that a small move shows as a small change."""

import functools
import math

import numpy as np
from PIL import Image

from frugalzero.spec import Array, Spec

LONGEST_SIDE = 30


@functools.cache
def blur(before: int, after: int) -> Array:
    """[after, before]. The bands overlap, so a small object shows where it is within one."""
    identity = Image.fromarray(np.eye(before, dtype=np.float32))
    return np.array(identity.resize((before, after), Image.Resampling.BILINEAR))


def thumbnail_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    *lead, height, width = shape
    longest = max(height, width, LONGEST_SIDE)
    return (*lead, *(-(-side * LONGEST_SIDE // longest) for side in (height, width)))


def thumbnail(images: Array) -> Array:
    """Of [..., height, width]. The networks compute the same in their own ways."""
    rows, columns = map(blur, images.shape[-2:], thumbnail_shape(images.shape)[-2:])
    return np.asarray(rows @ images @ columns.T)


def thumbnail_size(spec: Spec) -> int:
    """The numbers in those of all its images."""
    return sum(math.prod(thumbnail_shape(p.shape)) for p in spec.parts if p.kind == "image")
