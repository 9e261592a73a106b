"""Many values of a space as Gymnasium and Minari batch them: a row for each, in every array."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def lengths(arrays: Any) -> list[int]:
    if not isinstance(arrays, Mapping | tuple):
        return [len(arrays) if isinstance(arrays, list) or np.ndim(arrays) else 0]
    members = arrays.values() if isinstance(arrays, Mapping) else arrays
    return [length for member in members for length in lengths(member)]


def row_of(arrays: Any, row: int) -> Any:
    if isinstance(arrays, Mapping):
        return {key: row_of(member, row) for key, member in arrays.items()}
    if isinstance(arrays, tuple):
        return tuple(row_of(member, row) for member in arrays)
    return arrays[row]
