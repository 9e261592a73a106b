"""Where observations are kept: in memory, or in memory-mapped files."""

import math
import os
import tempfile
from pathlib import Path

import numpy as np

from frugalzero.replay.records import Pooled, Reader
from frugalzero.spec import Array, Observation, Spec


class FrameStore:
    """Row i holds the observation after the transition in slot i.

    The observations that open episodes take spare rows above those. There are as many as could
    ever be needed, but only the rows in use take up memory or disk.
    """

    def __init__(self, spec: Spec, capacity: int, folder: Path | None) -> None:
        self._used = capacity
        self._free: list[int] = []
        self._rows = 2 * capacity
        self._sent: dict[str, tuple[Reader, Array]] = {}  # by name, the rows that each reader has
        # The files have no names, so nothing is left however the process ends.
        self._files = {p.name: tempfile.TemporaryFile(dir=folder) for p in spec.parts if folder}  # noqa: SIM115
        self._arrays: Observation = {}
        for part in spec.parts:
            shape = (self._rows, *part.shape)
            if folder:
                self._arrays[part.name] = np.memmap(
                    self._files[part.name], part.dtype, "w+", 0, shape
                )
            else:
                self._arrays[part.name] = np.empty(shape, part.dtype)
        self._reserve(0, capacity)

    def allocate(self, count: int) -> Array:
        reused = [self._free.pop() for _ in range(min(count, len(self._free)))]
        start, self._used = self._used, self._used + count - len(reused)
        self._reserve(start, self._used)
        return np.array([*reused, *range(start, self._used)], np.int64)

    def release(self, rows: Array) -> None:
        self._free += rows.tolist()

    def write(self, rows: Array, observations: Observation) -> None:
        for name, array in self._arrays.items():
            array[rows] = observations[name]
        for _, has in self._sent.values():
            has[rows] = False

    def read(self, rows: Array) -> Observation:
        return {name: np.asarray(array).take(rows, 0) for name, array in self._arrays.items()}

    def send(self, rows: Array, reader: Reader | None) -> Observation | Pooled:
        """For a reader with a pool, each frame travels once. Without one, it does every time."""
        if reader is None or rows.max(initial=0) >= reader.rows:
            return self.read(rows)
        if reader.name not in self._sent or self._sent[reader.name][0] != reader:
            self._sent[reader.name] = reader, np.zeros(self._rows, bool)
        _, has = self._sent[reader.name]
        new_rows = np.unique(rows[~has[rows]])
        has[new_rows] = True
        return Pooled(rows, new_rows, self.read(new_rows))

    def _reserve(self, start: int, end: int) -> None:
        """Claim disk space now: a full disk under a memory map would be a crash, not an error."""
        if end > start and hasattr(os, "posix_fallocate"):
            for name, file in self._files.items():
                row = self._arrays[name].strides[0]
                os.posix_fallocate(file.fileno(), start * row, (end - start) * row)


def frame_bytes(spec: Spec) -> int:
    return sum(math.prod(part.shape) * part.dtype.itemsize for part in spec.parts)
