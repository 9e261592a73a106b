"""Numba's `njit`, with a place for its cache even in a read-only install without a HOME."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import numba
from numba import njit

__all__ = ["njit"]


def _private_folder() -> Path:
    """A cache is code, so a folder of that name which someone else has made is not used."""
    folder = Path(tempfile.gettempdir(), f"frugalzero-numba-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    found = folder.lstat()
    is_ours = (found.st_uid, found.st_mode & ~stat.S_ISGID) == (os.getuid(), stat.S_IFDIR | 0o700)
    return folder if is_ours else Path(tempfile.mkdtemp(prefix=f"{folder.name}-"))


try:
    njit(cache=True)(_private_folder)  # this only looks for a place, and compiles nothing
except RuntimeError:
    numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = str(_private_folder())  # type: ignore[attr-defined]
