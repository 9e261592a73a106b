"""The leaves of an observation space, and how each becomes an array for the model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from frugalzero.errors import BadData, Refused
from frugalzero.spec import Array

MASK_KEY = "action_mask"
MAX_ONE_HOT = 65_536
MIN_SIDE = 3  # a narrower plane gives a convolution nothing to find

type Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Leaf:
    """One array of the raw observation. Agent files store these fields by name."""

    path: Path  # keys and indices that lead to it
    kind: Literal["numbers", "one_hot", "grid", "image"]
    shape: tuple[int, ...]  # as the environment gives it
    channels_last: bool = False
    sizes: tuple[int, ...] = ()  # one_hot: the number of values of each element
    starts: tuple[int, ...] = ()  # one_hot: the lowest value of each element

    @property
    def label(self) -> str:
        return _label(self.path)

    @property
    def model_shape(self) -> tuple[int, ...]:
        if self.kind == "numbers":
            return (math.prod(self.shape),)
        if self.kind == "one_hot":
            return (sum(self.sizes),)
        if self.channels_last:
            return (self.shape[2], *self.shape[:2])
        return (1, *self.shape)[-3:]

    def find(self, raw: Any) -> Array:
        """Its own array within an observation, or within a batch of them."""
        try:
            for key in self.path:
                raw = raw[key]
            value = np.asarray(raw)
        except (LookupError, TypeError, ValueError):
            raise BadData(f"{self.label} is missing, or is not an array") from None
        if value.dtype.kind not in "biuf":
            raise BadData(f"{self.label} is a {type(raw).__name__}, where its space has numbers")
        return value

    def read(self, raw: Any, rows: tuple[int, ...] = ()) -> Array:
        """A fresh array of `model_shape` or, from a batch, of `rows` and then that."""
        value, due, shape = self.find(raw), rows + self.shape, rows + self.model_shape
        if value.shape != due and not (math.prod(self.shape) == 1 and value.size == math.prod(due)):
            raise BadData(f"{self.label} has shape {value.shape}, but its space has {due}")
        if self.kind == "one_hot":
            return self._one_hot(value.reshape(-1, len(self.sizes))).reshape(shape)
        if self.channels_last:
            value = np.moveaxis(value, -1, -3)
        if self.kind == "image":
            return as_bytes(value, self.label).reshape(shape)
        with np.errstate(over="ignore"):
            value = value.astype(np.float32, order="C").reshape(shape)
        if not np.isfinite(value).all():
            raise BadData(f"{self.label} holds NaN or infinity, or is too large for float32")
        return value

    def raw(self, arrays: Array) -> Array:
        """[n, *shape] again, from what `read` gave, stacked."""
        if self.kind == "one_hot":
            blocks = np.split(arrays, np.cumsum(self.sizes)[:-1], 1)
            arrays = np.stack([block.argmax(1) for block in blocks], 1) + self.starts
        elif self.channels_last:
            arrays = arrays.transpose(0, 2, 3, 1)
        return arrays.reshape(len(arrays), *self.shape)

    def _one_hot(self, values: Array) -> Array:
        indices, sizes = values - np.array(self.starts), np.array(self.sizes)
        inside = (indices >= 0) & (indices < sizes)
        if not inside.all():
            row, at = np.argwhere(~inside)[0]
            span = f"{self.starts[at]} to {self.starts[at] + sizes[at] - 1}"
            raise BadData(f"{self.label} holds {values[row, at]}, outside {span}")
        whole = indices.astype(np.int64)
        if (broken := values[whole != indices]).size:
            raise BadData(f"{self.label} holds {broken[0]}, where its space has whole numbers")
        result = np.zeros((len(values), *self.model_shape), np.float32)
        result[np.arange(len(values))[:, None], sizes.cumsum() - sizes + whole] = 1
        return result


def as_bytes(image: Array, label: str = "an image of the observation") -> Array:
    """A fresh uint8 array, of an image whose space promises one."""
    if image.dtype.kind not in "biu":
        raise BadData(f"{label} is {image.dtype}, but its space is uint8")
    if image.dtype != np.uint8 and not 0 <= image.min() <= image.max() <= 255:
        raise BadData(f"{label} holds {image.min()} to {image.max()}, but its space is uint8")
    return image.astype(np.uint8, order="C")


def rendered_bytes(frame: Any) -> Array:
    """uint8 [height, width, 3] from what `render` gave. Floats up to 1 are shares of white."""
    pixels = np.asarray(frame)[..., :3]
    if pixels.dtype != np.uint8:
        shares = pixels.dtype.kind in "bf" and not (pixels > 1.001).any()
        pixels = np.rint(np.nan_to_num(pixels * (255.0 if shares else 1.0))).clip(0, 255)
    return pixels.astype(np.uint8, order="C")


def leaves_of(space: spaces.Space[Any]) -> tuple[Leaf, ...]:
    """What the model sees: everything but the action mask, unless there is nothing else."""
    leaves = tuple(_walk(space, ()))
    if not leaves:
        raise Refused("the observation space is empty. Give it at least one number.")
    return tuple(leaf for leaf in leaves if leaf.path[:1] != (MASK_KEY,)) or leaves


def is_image(space: spaces.Space[Any]) -> bool:
    return _holds_pixels(space) and _is_spatial(space.shape or ())


def _holds_pixels(space: spaces.Space[Any]) -> bool:
    # A uint8 board of small codes is no image: dividing it by 255 would all but erase it.
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8
    return is_bytes and bool(space.high.max(initial=0) == 255)  # type: ignore[attr-defined]


def channels_last(shape: tuple[int, ...]) -> bool:
    """Two equal neighbours are height and width; otherwise the shorter end is the channels."""
    if len(shape) != 3 or shape[0] == 1:
        return False
    first, middle, last = shape
    return first == middle or (middle != last and last <= first) or last == 1


def as_planes(image: Array) -> Array:
    """A view as [channels, height, width]."""
    if channels_last(image.shape):
        return image.transpose(2, 0, 1)
    return image.reshape(-1, *image.shape[-2:])


def _is_spatial(shape: tuple[int, ...]) -> bool:
    plane = shape[:2] if channels_last(shape) else shape[-2:]
    return len(shape) in (2, 3) and min(plane) >= MIN_SIDE


def _label(path: Path) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


def _walk(space: spaces.Space[Any], path: Path) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        members = space.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, member in members:
            yield from _walk(member, (*path, key))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        if sizes.sum() > MAX_ONE_HOT:
            raise Refused(
                f"{_label(path)} has {sizes.sum():,} values, and at most {MAX_ONE_HOT:,} are made "
                "one-hot. Turn it into a Box with gymnasium.wrappers.TransformObservation."
            )
        counts, starts = (tuple(np.ravel(each).tolist()) for each in (sizes, space.start))
        yield Leaf(path, "one_hot", sizes.shape, sizes=counts, starts=starts)
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        shape = tuple(int(side) for side in space.shape)
        if len(shape) > 3 and _holds_pixels(space):
            raise Refused(
                f"{_label(path)} has shape {shape}, and an image has at most 3 axes. Use "
                "gymnasium.wrappers.ReshapeObservation, and leave frame stacking to env.n_stack."
            )
        if _is_spatial(shape):
            yield Leaf(path, "image" if is_image(space) else "grid", shape, channels_last(shape))
        elif math.prod(shape):
            yield Leaf(path, "numbers", shape)
    else:
        raise Refused(
            f"{_label(path)} is a {type(space).__name__} space, which is not supported. Drop it "
            "with gymnasium.wrappers.FilterObservation, or make it a Box with TransformObservation."
        )
