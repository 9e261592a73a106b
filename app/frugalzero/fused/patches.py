"""`model.patches` again: Numba lays each patch out as a row, and the rest is matrix products."""

import numpy as np

from frugalzero.fused import kernels
from frugalzero.fused.kernels import f32, kernel
from frugalzero.fused.layers import Gradients, Tape, chain, linear, mirror, relu, view
from frugalzero.model.network import LARGEST_DEVIATION
from frugalzero.model.patches import PatchEncoder, Shrink
from frugalzero.spec import Array

# Of patches and of frames, so that they are still in the cache when they are multiplied.
_NUMBERS_IN_A_PASS, _PIXELS_IN_A_PASS = 100_000, 500_000


@kernel
def _mix_rows(planes: Array, weights: Array, starts: Array, ends: Array) -> Array:
    """`weights @ planes`, where each row of the weights is 0 outside its start and end."""
    out = np.zeros((len(planes), len(weights), planes.shape[2]), np.float32)
    for p in range(len(planes)):
        for r in range(len(weights)):
            for y in range(starts[r], ends[r]):
                weight = weights[r, y]
                for x in range(planes.shape[2]):
                    out[p, r, x] += weight * f32(planes[p, y, x])
    return out


@kernel
def _cut(
    frames: Array,
    stacks: Array,
    planes: Array,
    margin: int,
    side: tuple[int, ...],
    stride: int,
    out: Array,
) -> None:
    """Into `out`, [n, rows, columns, planes * side * side]. `planes` is padded room for a stack.

    The side is a tuple's length, which the compiler knows, so that it unrolls the copies.
    Unsigned indices spare it the check for negative ones.
    """
    _, channels, height, width = frames.shape
    source, flat, to = frames.reshape(-1), planes.reshape(-1), out.reshape(-1)
    area, line, at, index = planes[0].size, planes.shape[2], np.uint64(0), np.uint64
    for stack in stacks:
        for p in range(len(planes)):
            age, channel = divmod(p, channels)
            newest = age == len(stack) - 1
            this = (stack[age] * channels + channel) * height
            later = this if newest else (stack[age + 1] * channels + channel) * height
            share = f32(0 if newest else 1)
            for y in range(height):
                a, b = index((this + y) * width), index((later + y) * width)
                start = index(p * area + (y + margin) * line + margin)
                for x in range(index(width)):
                    flat[start + x] = source[a + x] - share * source[b + x]
        for r in range(out.shape[1]):
            for c in range(out.shape[2]):
                for p in range(len(planes)):
                    start = index(p * area + stride * (r * line + c))
                    for _ in range(len(side)):
                        for x in range(index(len(side))):
                            to[at + x] = flat[start + x]
                        at, start = at + index(len(side)), start + index(line)


class _FusedShrink:
    def __init__(self, module: Shrink) -> None:
        self._idle, self._rows, self._columns = module.idle, view(module.rows), view(module.columns)
        used = self._rows != 0
        self._bands = used.argmax(1), used.shape[1] - used[:, ::-1].argmax(1)

    def __call__(self, frames: Array) -> Array:
        """To [frames, numbers]."""
        if self._idle:
            return frames.reshape(len(frames), -1)
        planes = frames.reshape(-1, *frames.shape[-2:])
        mixed = _mix_rows(planes, self._rows, *self._bands).reshape(-1, planes.shape[2])
        return np.asarray(np.dot(mixed, self._columns.T).reshape(len(frames), -1))


class FusedPatches:
    def __init__(self, encoder: PatchEncoder, scales: Array, gradients: Gradients) -> None:
        """`scales` is a view of [2, channels, height, width]: the mean and the spread."""
        self._layout, self._shape, self._scales = encoder.layout, scales.shape[1:], scales
        self._planes = np.zeros((encoder.stem.in_channels, *self._layout.padded), np.float32)
        self._to_thumbnail = _FusedShrink(encoder.to_thumbnail)
        self.to_target = _FusedShrink(encoder.to_target)
        self._stem = linear(encoder.stem, gradients, first=True)
        self._top = chain(relu, mirror(encoder.dense, gradients), mirror(encoder.norm, gradients))

    def shrink(self, frames: Array) -> Array:
        """From [..., channels, height, width] to [frames, numbers]."""
        frames = frames.reshape(-1, *frames.shape[-3:])
        passes = np.array_split(frames, min(len(frames), frames.size // _PIXELS_IN_A_PASS + 1))
        return np.concatenate(list(map(self._to_thumbnail, passes)))

    def standardise(self, shrunk: Array, rows: Array) -> Array:
        mean, std = self._scales.reshape(2, -1)
        x = kernels.standardise(shrunk, rows, mean, std, LARGEST_DEVIATION)
        return np.asarray(x.reshape(-1, *self._shape))

    def __call__(self, shrunk: Array, stacks: Array, tape: Tape | None) -> Array:
        side, stride, margin, rows, columns = self._layout
        used, places = np.unique(stacks, return_inverse=True)  # stacks share their frames
        frames, stacks = self.standardise(shrunk, used), places.reshape(stacks.shape)
        each = len(self._planes) * side * side
        together = max(1, _NUMBERS_IN_A_PASS // (rows * columns * each))
        together = together if tape is None else len(stacks)
        room, features = np.empty((together, rows, columns, each), np.float32), []
        for start in range(0, len(stacks), together):
            some = stacks[start : start + together]
            patches = room[: len(some)]
            _cut(frames, some, self._planes, margin, (0,) * side, stride, patches)
            features.append(self._stem(patches.reshape(-1, each), tape))
        joined = np.concatenate(features)
        if tape is not None:
            tape.append(lambda gradient: gradient.reshape(joined.shape))
        return self._top(joined.reshape(len(stacks), -1), tape)
