"""`metrics.jsonl`, which holds whole lines whatever is done to it between two of them."""

import json
import os
from pathlib import Path
from typing import IO, Any

_BLOCK = 4096


class MetricsFile:
    """Rows are held back, and the file is left as it is, until `begin`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: list[bytes] | None = []

    def begin(self, kept: int) -> None:
        """Keep so many bytes: later rows tell of work that will be done again."""
        with self._path.open("ab") as file:
            file.truncate(min(kept, file.tell()))
        held, self._held = self._held or [], None
        self._append(b"".join(held))

    def write(self, row: dict[str, Any]) -> None:
        line = json.dumps(row).encode() + b"\n"
        if self._held is None:
            self._append(line)
        else:
            self._held.append(line)

    def settle(self) -> int:
        """Bring the rows to the disk, and return their bytes."""
        with self._path.open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()

    def _append(self, lines: bytes) -> None:
        # Opened each time, since an editor puts a new file in the old one's place.
        with self._path.open("a+b") as file:
            if (whole := _end_of_last_line(file)) < file.seek(0, os.SEEK_END):
                file.truncate(whole)
            file.write(lines)


def _end_of_last_line(file: IO[bytes]) -> int:
    end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BLOCK))
        if found := file.read(end - start).rfind(b"\n") + 1:
            return start + found
        end = start
    return 0
