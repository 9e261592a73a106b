"""Numba's `njit`, with a cache that notices every edit, and has a place without a HOME too."""

import functools
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from frugalzero.host.folders import private_folder

_PACKAGE = Path(__file__).parents[1]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return _jit(function, nogil=True)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """For use by kernels."""
    return _jit(function, inline="always")


def _jit[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # Numba watches the function's own file alone, but its cache goes by this name too.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename)):08x}"
    jitted: Function = numba.njit(cache=True, error_model="numpy", **options)(function)
    return jitted


@functools.cache
def _checksum(file: Path) -> int:
    """Of a module, and of all that it imports from this package."""
    files = [file]
    for each in files:
        for module, names in re.findall(
            r"^from frugalzero(\S*) import (.+)", each.read_text("utf-8"), re.M
        ):
            place = _PACKAGE.joinpath(*module.split("."))
            found = (
                path.with_suffix(".py") for path in (place, *map(place.joinpath, names.split(", ")))
            )
            files += [path for path in found if path.is_file() and path not in files]
    return zlib.crc32(b"".join(map(Path.read_bytes, files)))


try:
    numba.njit(cache=True)(private_folder)  # this only looks for a place, and compiles nothing
except RuntimeError:
    numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = str(private_folder("numba"))  # type: ignore[attr-defined]
