"""Give MuJoCo an OpenGL backend that works here, at the moment when one is needed."""

import ctypes.util
import functools
import importlib
import os
import subprocess
import sys
from importlib.util import find_spec

from frugalzero.errors import Refused

_TRIAL = (
    "import mujoco; model = mujoco.MjModel.from_xml_string('<mujoco/>');"
    "renderer = mujoco.Renderer(model, 8, 8); renderer.render(); renderer.close()"
)
_ADVICE = (
    "On Debian or Ubuntu, run: apt-get install libosmesa6 (or libegl1, for a GPU), "
    "and leave MUJOCO_GL unset."
)


def guard_triton() -> None:
    """CUDA builds of torch import Triton late, and its LLVM crashes when loaded after Mesa's.

    Once MUJOCO_GL names one of Mesa's backends, any import of MuJoCo loads that.
    """
    if os.environ.get("MUJOCO_GL") in ("egl", "osmesa") and find_spec("triton"):
        importlib.import_module("triton")


def choose() -> str | None:
    """Names the backend in MUJOCO_GL, which Gymnasium and child processes read."""
    if backend := os.environ.get("MUJOCO_GL") or _working_backend():
        os.environ["MUJOCO_GL"] = backend
        guard_triton()
    return backend


def enable() -> None:
    """For dm_control. Raises `Refused`, with the package to install, where nothing can render."""
    # dm_control chooses its backend once, when this module runs, but looks it up on each use.
    module = importlib.import_module("dm_control._render")
    if module.BACKEND in ("egl", "osmesa"):
        return
    backend = choose()
    if backend is None or backend in module.constants.NO_RENDERER:
        raise Refused(f"DeepMind Control needs OpenGL to draw, and no backend works. {_ADVICE}")
    importlib.reload(module)


@functools.cache
def _working_backend() -> str | None:
    # Each trial has a process of its own: PyOpenGL cannot change platform, and drivers may crash.
    candidates = {
        "egl": ctypes.util.find_library("EGL"),
        "glfw": sys.platform != "linux" or os.environ.get("DISPLAY"),
        "osmesa": ctypes.util.find_library("OSMesa"),
    }
    for backend in (name for name, present in candidates.items() if present):
        trial = subprocess.run(
            [sys.executable, "-c", _TRIAL],
            env=os.environ | {"MUJOCO_GL": backend},
            capture_output=True,
        )
        if trial.returncode == 0:
            return backend
    return None
