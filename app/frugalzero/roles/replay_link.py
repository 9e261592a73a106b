"""What other roles ask of the replay: the object itself, or a runtime's client of it."""

from pathlib import Path
from typing import NamedTuple, Protocol

from frugalzero.replay.records import Batch, Reader, Roots, Shipment, Targets
from frugalzero.spec import Array


class Holding(NamedTuple):
    usable: bool  # any transition can be sampled
    masked: bool  # any state forbade an action


class ReplayLink(Protocol):
    def holding(self) -> Holding: ...

    def add(self, shipment: Shipment, update: int) -> int: ...

    def batches(self, count: int, size: int, update: int, reader: Reader | None) -> list[Batch]: ...

    def update_priorities(self, ids: Array, errors: Array) -> None: ...

    def claim_oldest(self, count: int, reader: Reader | None) -> Roots: ...

    def write_targets(self, ids: Array, targets: Targets, update: int) -> None: ...

    def save(self, checkpoint: Path) -> dict[str, str]: ...
