"""How a process that runs networks sets up torch and its memory."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # options of glibc's mallopt


def _keep_freed_memory(keep: bool) -> None:
    """glibc hands each large block back, so an update would fault all its tensors in anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0 if keep else 65536)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1 if keep else 64 << 20)


def _one_blas_thread() -> AbstractContextManager[object]:
    """NumPy would share small products among all cores, and lose by it."""
    from threadpoolctl import ThreadpoolController

    limit: AbstractContextManager[object]
    limit = ThreadpoolController().select(internal_api="openblas").limit(limits=1)
    return limit


@contextmanager
def importing() -> Iterator[None]:
    """Large imports make many objects and no garbage, and looking for some takes a third longer."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def computing(threads: int, device: str) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # small probabilities and moments would slow a CPU many times
    _keep_freed_memory(True)
    if ":" in device:
        torch.cuda.set_device(device)
    try:
        with _one_blas_thread() if device == "cpu" else nullcontext():
            yield
    finally:
        _keep_freed_memory(False)
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)
        if torch.cuda.is_initialized():  # the next job of a sweep sizes itself by what is free
            gc.collect()
            torch.cuda.empty_cache()
