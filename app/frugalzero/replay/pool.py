"""A reader's copy of the replay's frames, on the device where they are used."""

import secrets
from typing import Any

import torch

from frugalzero.model.thumbnails import thumbnail
from frugalzero.model.transfer import to_device
from frugalzero.replay.records import Pooled, Reader
from frugalzero.spec import Observation, Spec


class FramePool:
    """Its rows are the replay's. With none, all frames are streamed. `spec`: see `pooled_spec`."""

    def __init__(self, name: str, spec: Spec, rows: int, device: str) -> None:
        self.reader = Reader(name, secrets.token_hex(8), rows) if rows else None
        self._device = torch.device(device)
        self._kinds = {part.name: part.dtype for part in spec.parts}
        self._parts = {
            part.name: torch.empty(
                (rows, *part.shape), dtype=getattr(torch, part.dtype.name), device=device
            )
            for part in spec.parts
        }

    def gather(self, frames: Observation | Pooled) -> dict[str, Any]:
        """Each part as [n, frames, ...]. A copy, so later frames may take these rows."""
        if not isinstance(frames, Pooled):
            return self._shrunk(frames)
        if len(frames.new_rows):
            new_rows, new = to_device(frames.new_rows, self._device), self._shrunk(frames.new)
            for name, part in self._parts.items():
                part.index_copy_(0, new_rows, to_device(new[name], self._device))
        rows = to_device(frames.rows, self._device)
        return {
            name: part.index_select(0, rows.flatten()).unflatten(0, rows.shape)
            for name, part in self._parts.items()
        }

    def _shrunk(self, frames: Observation) -> Observation:
        return {
            name: x if x.dtype == self._kinds[name] else thumbnail(x) for name, x in frames.items()
        }
