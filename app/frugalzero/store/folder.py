"""The run folder: where it is, and how its files are written."""

import itertools
import json
import os
import re
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

CONFIG, IDENTITY, SUMMARY = "config.yaml", "checkpoints/run.json", "summary.json"
METRICS, AGENT, BEST = "metrics.jsonl", "agent.safetensors", "best.safetensors"
DATASET = "dataset-v0"  # Minari's ids end in a version
_REPLACED = (
    *(CONFIG, SUMMARY, METRICS, AGENT, BEST, DATASET),
    *("checkpoints", "recordings", "logs/roles.json"),
)


class Anchor:
    """A hold on a folder that may be renamed. On Linux, `path` follows it, for this process."""

    def __init__(self, folder: Path) -> None:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        weakref.finalize(self, os.close, descriptor)
        link = Path(f"/proc/self/fd/{descriptor}")
        self.path, self._named = link if link.exists() else folder, folder

    @property
    def name(self) -> Path:
        """What others call the folder now."""
        now = self.path.resolve()
        return self._named if self._named.resolve() == now else now


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write. The file is either as it was or complete, whenever the machine stops."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # a full disk names no file by itself
        if partial.exists():
            partial.unlink()
        raise


def write_videos(folder: Path, videos: Sequence[bytes], earlier: int) -> list[str]:
    """In place of those of an evaluation of `earlier` episodes. Returns their names."""
    names = [f"episode_{number}.mp4" for number in range(max(len(videos), earlier))]
    for name, video in zip(names, videos, strict=False):
        write_whole(folder / name, video)
    for name in names[len(videos) :]:
        (folder / name).unlink(missing_ok=True)
    return names[: len(videos)]


def read_rows(folder: Path, start: int, stop: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """These lines of the metrics, with their numbers, as far as they are there and whole."""
    with suppress(OSError), (folder / METRICS).open("rb") as file:
        for index, line in itertools.islice(enumerate(file), start, stop):
            with suppress(ValueError):
                yield index, json.loads(line)


def in_the_way(folder: Path) -> list[str]:
    """What the folder holds that a new run would replace."""
    return [name for name in _REPLACED if os.path.lexists(folder / name)]


def record(folder: Path, files: dict[str, bytes]) -> None:
    """Put a run's settings in force. A summary would be that of their forerunners."""
    for name, content in files.items():
        write_whole(folder / name, content)
    (folder / SUMMARY).unlink(missing_ok=True)


def is_recorded(folder: Path, files: dict[str, bytes]) -> bool:
    try:
        return all((folder / name).read_bytes() == content for name, content in files.items())
    except OSError:
        return False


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
