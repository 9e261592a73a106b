"""What this machine offers. Torch is imported only where there may be a GPU."""

import os
import platform
import shutil
import subprocess
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from frugalzero.errors import Refused

_LINUX = platform.system() == "Linux"
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_PACKAGES = ("frugalzero", "torch", "numpy", "numba", "ray", "gymnasium")


class Gpus(NamedTuple):
    """What a run can have of this machine's GPUs, or of a cluster's."""

    total: int
    free: int
    on_one_machine: int  # the most
    names: tuple[str, ...]
    bfloat16: bool


def require_unix() -> None:
    if not find_spec("fcntl"):
        raise Refused(
            "FrugalZero does not run on Windows itself. Use WSL: run `wsl --install`, and install "
            "FrugalZero inside it."
        )


def cores() -> int:
    """The cores that this process may use, by its affinity, its container's quota and Slurm."""
    limits = [len(os.sched_getaffinity(0)) if _LINUX else os.cpu_count() or 1]
    for group in _cgroups("cpu"):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(max(1, quota[0] // quota[1]))
    return min(limits + _from_slurm("CPUS_ON_NODE"))


def memory() -> int:
    """The bytes that this process may use: the machine's, or its container's or Slurm's limit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _cgroups("memory"):
        limits += _numbers(group, "memory.max", "memory.limit_in_bytes")
    megabytes = _from_slurm("MEM_PER_NODE") or [
        each * cpus for each in _from_slurm("MEM_PER_CPU") for cpus in _from_slurm("CPUS_ON_NODE")
    ]
    return min(limits + [size << 20 for size in megabytes])


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's control groups, of either version, and those above, which limit it too."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (_CGROUPS / controllers / level for level in (group, *group.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """`max` and -1 stand for no limit, and are left out."""
    texts = (path.read_text() for name in files if os.access(path := group / name, os.R_OK))
    return [int(word) for text in texts for word in text.split() if word.isdigit()]


def _from_slurm(name: str) -> list[int]:
    """0 stands for all that the node has."""
    text = os.environ.get(f"SLURM_{name}", "")
    return [int(text)] if text.isdigit() and int(text) else []


def own_gpus() -> Gpus:
    names, count = gpus(), len(gpus())
    return Gpus(count, count, count, names, bool(names) and native_bfloat16("cuda"))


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


def is_amd_with_avx512() -> bool:
    facts = _processor()
    return facts.get("vendor_id") == "AuthenticAMD" and "avx512f" in facts["flags"].split()


def instruction_set() -> str:
    """What decides whether machine code made here runs elsewhere."""
    facts = _processor()
    return f"{platform.machine()} {facts.get('flags') or facts.get('Features')}"


def compiler() -> str | None:
    """The version of the C++ compiler that torch would call, if that answers."""
    program = os.environ.get("CXX") or ("g++" if _LINUX else "clang++")
    try:
        return subprocess.check_output(
            [program, "--version"], text=True, stderr=subprocess.STDOUT, start_new_session=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None


def versions() -> dict[str, str]:
    found = {package: metadata.version(package) for package in _PACKAGES}
    return found | {"python": platform.python_version()}


def describe(device: str = "cpu", found: Callable[[], Gpus] = own_gpus) -> dict[str, Any]:
    """A run on the CPU never asks the GPUs' driver, which may be broken."""
    return {
        "processor": _processor().get("model name", platform.processor()),
        "cores": cores(),
        "memory_gb": round(memory() / 1e9, 1),
        "gpus": [] if device == "cpu" else list(found().names),
        "platform": platform.platform(),
    }
