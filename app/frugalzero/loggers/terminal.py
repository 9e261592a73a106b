"""Lines for whoever is watching. A terminal or a pipe that has gone ends nothing."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


def say(text: str, error: bool = False) -> None:
    if stream := sys.stderr if error else sys.stdout:
        with reader_may_leave(stream), suppress(ValueError):  # that of a closed file
            stream.write(printable(text, stream) + "\n")  # one write, so threads do not interleave
            stream.flush()


def printable(text: str, stream: TextIO) -> str:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


@contextmanager
def reader_may_leave(stream: TextIO) -> Iterator[None]:
    try:
        yield
    except OSError:
        # Discard all further output, or the next print and Python's flush at exit would fail too.
        with suppress(OSError), Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def fill_closed_streams() -> None:
    """Or the first file that we open would take a closed one's number, and get what is printed."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            stream = Path(os.devnull).open("r+")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)
