"""What this machine offers. Torch is imported only where there may be a GPU."""

import os
import platform
import shutil
import warnings
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

_LINUX = platform.system() == "Linux"
_PACKAGES = ("frugalzero", "torch", "numpy", "numba", "ray", "gymnasium")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if _LINUX else os.cpu_count() or 1


def memory() -> int:
    """The bytes that this process may use: the machine's, or its container's limit."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else "max"
    return total if text == "max" else min(total, int(text))


@cache
def gpus() -> tuple[str, ...]:
    if shutil.which("nvidia-smi") is None:
        return ()
    import torch

    try:
        return tuple(map(torch.cuda.get_device_name, range(torch.cuda.device_count())))
    except Exception as error:  # the drivers' faults come as errors of many types
        warnings.warn(f"The GPUs cannot be used: {error}", stacklevel=1)
        return ()


@cache
def _processor() -> dict[str, str]:
    if not _LINUX:
        return {}
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {name.strip(): value.strip() for name, _, value in fields}


def native_bfloat16(device: str) -> bool:
    if device == "cpu":
        return bool({"avx512_bf16", "amx_bf16"} & set(_processor().get("flags", "").split()))
    import torch

    return bool(gpus()) and torch.cuda.is_bf16_supported(including_emulation=False)


def has_compiler() -> bool:
    return shutil.which("g++") is not None


def versions() -> dict[str, str]:
    found = {package: metadata.version(package) for package in _PACKAGES}
    return found | {"python": platform.python_version()}


def describe(device: str = "cpu") -> dict[str, Any]:
    """A run on the CPU never asks the GPUs' driver, which may be broken."""
    return {
        "processor": _processor().get("model name", platform.processor()),
        "cores": cores(),
        "memory_gb": round(memory() / 1e9, 1),
        "gpus": [] if device == "cpu" else list(gpus()),
        "platform": platform.platform(),
    }
