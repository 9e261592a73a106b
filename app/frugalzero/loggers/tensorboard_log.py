"""The rows of `metrics.jsonl` as TensorBoard's events."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from torch.utils.tensorboard.writer import SummaryWriter

from frugalzero.roles.setup import Setup
from frugalzero.store.folder import read_rows

_SUFFIX = ".frugalzero"


class TensorBoardLog:
    """No method raises: a full disk is for the checkpoint to report."""

    def __init__(self, setup: Setup, folder: Path, say: Callable[[str], None]) -> None:
        self._folder, self._say = folder, say
        self._started, self._offline = setup.started, setup.config.offline
        self._writer: Any = None
        self._next: int | None = None  # the line that would follow on what the file holds
        self._failed = False

    def log(self, row: Mapping[str, Any], index: int) -> None:
        """`index` is the row's line number. After a resume, the file is written anew up to it."""
        if self._failed:
            return
        try:
            if index != self._next:
                self._start_anew()
                for _, earlier in read_rows(self._folder, 0, index):
                    self._write(earlier)
            self._write(row)
            self._writer.flush()
            self._next = index + 1
        except OSError as error:
            self._say(f"TensorBoard's file cannot be written ({error}). Training goes on.")
            self._failed = True

    def close(self) -> None:
        if self._writer and not self._failed:
            self._writer.close()

    def _start_anew(self) -> None:
        self.close()
        home = self._folder / "tensorboard"
        for old in home.glob(f"events.out.tfevents.*{_SUFFIX}"):
            old.unlink()
        self._writer = SummaryWriter(home, filename_suffix=_SUFFIX)

    def _write(self, row: Mapping[str, Any]) -> None:
        # TensorBoard keeps one point a step, and frames stand still during offline updates.
        step = row["updates" if self._offline or "loss/skipped" in row else "frames"]
        for name, value in row.items():
            if "/" in name and isinstance(value, int | float):
                self._writer.add_scalar(name, value, step, self._started + row["wall_seconds"])
