"""Checkpoints on disk: atomic, checksummed, and made of arrays and JSON alone.

checkpoints/
    000007/manifest.json      format, settings, spaces, and each file's SHA-256
    000007/*.safetensors      trainer, storage and replay
    frames/*.safetensors      observations, shared by all checkpoints that name them
"""

import errno
import hashlib
import itertools
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from frugalzero.errors import Refused
from frugalzero.settings.schema import Config, flatten
from frugalzero.spec import Array
from frugalzero.store import migrations
from frugalzero.store.folder import replacing, write_whole

KEPT = 2
TABLE, TRAINER = "replay.safetensors", "trainer.safetensors"
_MANIFEST, _FRAMES = "manifest.json", "../frames/"
# Whatever has another name is someone else's, and is left alone.
_NUMBERED = re.compile(r"(\d{6,7})(\.partial|\.damaged)?", re.ASCII)
# The second kind is what safetensors leaves when it is killed.
_FRAME_FILE = re.compile(r"\.?\d{9,}-\d{6,7}\.safetensors(\.partial)?|\.tmp\w{6}", re.ASCII)


def nest(label: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {f"{label}/{name}": array for name, array in arrays.items()}


def unnest(label: str, arrays: dict[str, Array]) -> dict[str, Array]:
    prefix = f"{label}/"
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def write_arrays(path: Path, arrays: dict[str, Array], facts: Any = None) -> str:
    """Write arrays, and facts as JSON beside them. Returns the checksum."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:  # straight from the arrays, since a replay's bytes would double its memory
            safetensors.numpy.save_file(contiguous, partial, {"facts": json.dumps(facts)})
        except SafetensorError as error:
            raise OSError(errno.EIO, str(error)) from None
        partial.chmod(mode)  # safetensors makes its files private
    return _file_checksum(path)


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_facts(path: Path) -> Any:
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["facts"])


def read_arrays(path: Path) -> tuple[dict[str, Array], Any]:
    return migrations.weights(safetensors.numpy.load_file(path)), read_facts(path)


def frames_name(checkpoint: Path, first_id: int) -> str:
    return f"{_FRAMES}{first_id:09d}-{checkpoint.stem}.safetensors"


def frame_files(checkpoint: Path) -> dict[str, str]:
    files = manifest(checkpoint)["files"]
    return {name: checksum for name, checksum in files.items() if name.startswith(_FRAMES)}


def frame_spans(files: Collection[str], oldest: int, count: int) -> Iterator[tuple[str, int, int]]:
    """Each file, with the ids from and up to which it holds a replay's frames."""
    edges = [*(max(oldest, int(Path(name).name.partition("-")[0])) for name in files), count]
    return zip(files, edges, edges[1:], strict=False)


@dataclass
class Draft:
    path: Path
    files: dict[str, str] = field(default_factory=dict)  # checksums, by path from the checkpoint


@contextmanager
def writing(folder: Path, config: Config, spaces: str) -> Iterator[Draft]:
    """A checkpoint counts from the one rename that gives it its number."""
    root = folder / "checkpoints"
    number = 1 + max((int(path.stem) for path in _numbered(root)), default=0)
    draft = Draft(root / f"{number:06d}.partial")
    (root / "frames").mkdir(parents=True, exist_ok=True)
    draft.path.mkdir()
    try:
        yield draft
        body = {
            "format": migrations.FORMAT,
            "settings": flatten(config),
            "spaces": spaces,
            "files": draft.files,
        }
        text = json.dumps(body | {"checksum": _checksum(body)}, indent=1)
        write_whole(draft.path / _MANIFEST, text.encode())
        _sync(draft.path)
        _sync(root / "frames")
        draft.path.rename(draft.path.with_suffix(""))
        _sync(root)
    finally:
        _prune(root)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _numbered(root: Path) -> list[Path]:
    return [path for path in root.glob("*") if _NUMBERED.fullmatch(path.name)]


def _complete(root: Path) -> list[Path]:
    """Newest first."""
    found = (path for path in _numbered(root) if not path.suffix)
    ours = (
        path for path in found if (path / _MANIFEST).exists() or any(path.glob("*.safetensors"))
    )
    return sorted(ours, key=lambda path: -int(path.name))


def exist(folder: Path) -> bool:
    return bool(_complete(folder / "checkpoints"))


def _prune(root: Path) -> None:
    readable = list(filter(_readable, _complete(root)))
    for checkpoint in readable[KEPT:]:
        checkpoint.rename(checkpoint.with_suffix(".partial"))
    for path in _numbered(root):
        if path.suffix == ".partial":
            shutil.rmtree(path, ignore_errors=True)
    needed = {Path(name).name for checkpoint in readable[:KEPT] for name in frame_files(checkpoint)}
    for file in (root / "frames").glob("*"):
        if _FRAME_FILE.fullmatch(file.name) and file.name not in needed:
            file.unlink()


def _readable(checkpoint: Path) -> bool:
    try:
        manifest(checkpoint)
    except (OSError, ValueError):
        return False
    return True


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body).encode()).hexdigest()


def manifest(checkpoint: Path) -> dict[str, Any]:
    body = json.loads((checkpoint / _MANIFEST).read_bytes())
    if not isinstance(body, dict) or body.pop("checksum", None) != _checksum(body):
        raise ValueError("its checksum is wrong")
    migrations.require_known(body["format"], checkpoint)
    return body


def settings(checkpoint: Path) -> dict[str, Any]:
    body = manifest(checkpoint)
    with safe_open(checkpoint / TRAINER, "numpy") as file:
        names = (name for name in file.keys() if name.endswith("_scales"))  # noqa: SIM118
        scales = {name: file.get_tensor(name) for name in names}
    return migrations.of_weights(body["settings"], body["spaces"], scales)


def is_whole(file: Path, checksum: str) -> bool:
    try:
        return _file_checksum(file) == checksum
    except FileNotFoundError:
        return False
    except OSError as error:
        if error.errno != errno.EIO:  # a bad sector
            raise
        return False


def _damaged_files(checkpoint: Path) -> list[str]:
    try:
        files = manifest(checkpoint)["files"]
    except (FileNotFoundError, ValueError):
        return [_MANIFEST]
    return [name for name, checksum in files.items() if not is_whole(checkpoint / name, checksum)]


def _lost_transitions(checkpoint: Path, damaged: list[str]) -> str:
    facts = read_facts(checkpoint / TABLE)
    oldest, count = facts["oldest"], facts["count"]
    spans = frame_spans(frame_files(checkpoint), oldest, count)
    lost = sum(end - begin for name, begin, end in spans if name in damaged)
    return f"{lost:,} of its {count - oldest:,} transitions are gone"


def names(folder: Path) -> list[str]:
    """Of the checkpoints. In a run that goes on, they change."""
    return [path.name for path in _complete(folder / "checkpoints")]


def latest(folder: Path, say: Callable[[str], None], set_aside: bool = True) -> Path | None:
    """The newest whole checkpoint or, failing that, the newest that lacks only frames.

    None if none was ever made. Newer ones are `set_aside`.
    """
    faults: dict[Path, list[str]] = {}
    for checkpoint in _complete(folder / "checkpoints"):
        faults[checkpoint] = _damaged_files(checkpoint)
        if not faults[checkpoint]:
            break

    def told(path: Path) -> str:
        return f"Checkpoint {path} is damaged ({', '.join(faults[path])}: missing or changed)."

    usable = [path for path, files in faults.items() if all(x.startswith(_FRAMES) for x in files)]
    if not usable:
        if faults:
            raise Refused(" ".join(map(told, faults)) + " There is no earlier one to resume from.")
        return None
    chosen = min(usable, key=lambda path: bool(faults[path]))
    for path in itertools.takewhile(lambda path: path != chosen, faults):
        say(f"{told(path)} Using {chosen.name}, from before it.")
        if set_aside:
            path.rename(path.with_suffix(".damaged"))
    if faults[chosen]:
        lost = _lost_transitions(chosen, faults[chosen])
        say(f"{told(chosen)} So {lost}. The weights and all else are whole.")
    return chosen
