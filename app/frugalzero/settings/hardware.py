"""What this machine offers. Torch is imported only where there may be a GPU."""

import os
import platform
import shutil
from functools import cache
from pathlib import Path
from typing import Any

_LINUX = platform.system() == "Linux"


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

    return tuple(torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count()))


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


def describe() -> dict[str, Any]:
    return {
        "processor": _processor().get("model name", platform.processor()),
        "cores": cores(),
        "memory_gb": round(memory() / 1e9, 1),
        "gpus": list(gpus()),
        "platform": platform.platform(),
    }
