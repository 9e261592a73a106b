"""The rows of `metrics.jsonl` as TensorBoard's events."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from frugalzero.roles.setup import Setup
from frugalzero.store.folder import read_rows

_NAME = "events.out.tfevents.{}.frugalzero"


class TensorBoardLog:
    """No method raises: a full disk is for the checkpoint to report."""

    def __init__(self, setup: Setup, folder: Path, say: Callable[[str], None]) -> None:
        self._folder, self._say = folder, say
        self._started, self._offline = setup.started, setup.config.offline
        self._file: Path | None = None
        self._next: int | None = None  # the line that would follow on what the file holds
        self._failed = False

    def log(self, row: Mapping[str, Any], index: int) -> None:
        """`index` is the row's line number. After a resume, the file is written anew up to it."""
        try:
            if self._file and index == self._next:
                self._append(self._file, [self._event(row)])
            else:
                self._file = self._new_file()
                rows = [*(earlier for _, earlier in read_rows(self._folder, 0, index)), row]
                self._append(self._file, [*map(self._event, rows)])
            self._next = index + 1
        except OSError as error:
            if not self._failed:
                self._say(f"TensorBoard's file cannot be written ({error}). Training goes on.")
            self._failed = True

    def _new_file(self) -> Path:
        home = self._folder / "tensorboard"
        home.mkdir(exist_ok=True)
        for old in home.glob(_NAME.format("*")):
            old.unlink()
        path = home / _NAME.format(time.time_ns())
        self._append(path, [Event(wall_time=time.time(), file_version="brain.Event:2")])
        return path

    def _event(self, row: Mapping[str, Any]) -> Any:
        # TensorBoard keeps one point a step, and frames stand still during offline updates.
        step = row["updates" if self._offline or "loss/skipped" in row else "frames"]
        values = [
            Summary.Value(tag=name, simple_value=value)
            for name, value in row.items()
            if "/" in name and isinstance(value, int | float)
        ]
        wall_time = self._started + row["wall_seconds"]
        return Event(wall_time=wall_time, step=step, summary=Summary(value=values))

    @staticmethod
    def _append(path: Path, events: list[Any]) -> None:
        with path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
