"""Peers run in virtual environments of their own, under `.peers/`."""

import subprocess
import venv
from pathlib import Path

FOLDER = Path(__file__).parent


def python_with(name: str, *installs: list[str]) -> Path:
    """The interpreter of a peer's environment, made by these `pip install`s unless it has been."""
    home = FOLDER.parents[1] / ".peers" / name
    python, done = home / "bin" / "python", home / "installed"
    if not done.exists() or done.read_text() != repr(installs):
        venv.create(home, with_pip=True, clear=True)
        for arguments in installs:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)
        done.write_text(repr(installs))
    return python
