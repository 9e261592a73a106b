"""The run folder: where it is, who holds it, and how its files are written."""

import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from frugalzero.errors import Refused

CONFIG = "config.yaml"


def write_whole(path: Path, content: bytes) -> None:
    """The file is either as it was or complete, whenever the machine stops."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # a full disk names no file by itself
        if partial.exists():
            partial.unlink()
        raise


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in (CONFIG, "metrics.jsonl", "checkpoints"))


def file_name(text: str) -> str:
    """Any text as one harmless part of a path."""
    return re.sub(r"[^\w.+-]+", "_", text).strip("._")[:60] or "_"


def new_folder(parent: Path, label: str) -> Path:
    """Creating a folder is atomic, so two runs in the same second get one each."""
    parent.mkdir(parents=True, exist_ok=True)
    stem = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{file_name(label)}"
    for suffix in itertools.chain([""], (f"_{number}" for number in itertools.count(2))):
        try:
            (parent / (stem + suffix)).mkdir()
        except FileExistsError:
            continue
        break
    return parent / (stem + suffix)


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """The system drops the lock when its process ends, however that happens."""
    (folder / "logs").mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "logs" / ".lock").acquire(blocking=False)
    except Timeout:
        raise Refused(f"{folder} belongs to a run that is still going. Stop that first.") from None
    with lock:
        yield
