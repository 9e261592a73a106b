"""The user's own folders: for compiled code, and for what is remembered between runs."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


def cache_folder(name: str) -> Path:
    return _own_folder("XDG_CACHE_HOME", ".cache", name)


def state_folder(name: str) -> Path:
    return _own_folder("XDG_STATE_HOME", ".local/state", name)


def _own_folder(variable: str, usual: str, name: str) -> Path:
    """Without a HOME to write to, it is among the temporary files."""
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get(variable) or Path.home() / usual, "frugalzero", name)
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return private_folder(name)


def private_folder(name: str) -> Path:
    """A cache is code, so a folder of that name which someone else has made is not used."""
    folder = Path(tempfile.gettempdir(), f"frugalzero-{name}-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    found = folder.lstat()
    is_ours = (found.st_uid, found.st_mode & ~stat.S_ISGID) == (os.getuid(), stat.S_IFDIR | 0o700)
    return folder if is_ours else Path(tempfile.mkdtemp(prefix=f"{folder.name}-"))
