"""Graphs as machine code. Each is built once, and kept for all runs on this kind of machine."""

import hashlib
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from filelock import FileLock
from torch import Tensor

from frugalzero.compiler.graph import Graph
from frugalzero.compiler.python_state import StaysEager
from frugalzero.host import hardware
from frugalzero.host.folders import cache_folder
from frugalzero.loggers.notices import notices

_SECONDS_BETWEEN_LINES = 15
_OPTIONS = {
    "aot_inductor.package": True,
    "fallback_random": True,  # the same draws as the eager function
    "cpp.enable_floating_point_contract_flag": "fast",
    "layout_optimization": False,  # the networks choose their own
    # These shorten the build, and cost no speed.
    "pattern_matcher": False,
    "realize_reads_threshold": 2,
    "realize_opcount_threshold": 20,
    "cpp.vec_isa_ok": True,
    "aot_inductor.precompile_headers": False,
    "aot_inductor.compile_wrapper_opt_level": "Og",
    "aot_inductor.enable_line_tables": False,
}


def built(graph: Graph, label: str) -> Callable[[list[Tensor]], list[Tensor]]:
    """From the cache, or else now. Of processes that ask at once, one builds and the rest wait."""
    device = graph.inputs[0].device
    path = cache_folder("compiled") / f"{_key(graph, device)}.pt2"
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            with suppress(RuntimeError):  # a damaged one is built again
                return _load(path, device)
        with _progress(label), _undisturbed():
            _build(graph, path)
        return _load(path, device)


def _key(graph: Graph, device: torch.device) -> str:
    machine = hardware.instruction_set(), torch.backends.cpu.get_cpu_capability()
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
    tools = torch.__version__, hardware.compiler(), _OPTIONS, torch.get_num_threads()
    inputs = [(each.dtype, each.shape, each.stride()) for each in graph.inputs]
    return hashlib.sha256(
        repr((machine, card, tools, inputs, graph.module.code)).encode()
    ).hexdigest()[:32]


def _load(path: Path, device: torch.device) -> Callable[[list[Tensor]], list[Tensor]]:
    index = -1 if device.index is None else device.index
    loader = torch._C._aoti.AOTIModelPackageLoader(str(path), "model", True, 1, index)
    return loader.boxed_run


def _build(graph: Graph, path: Path) -> None:
    from torch._inductor import aot_compile, config
    from torch._inductor.package.package import package_aoti
    from torch._inductor.utils import fresh_cache

    shapes = str([each.shape for each in graph.inputs])
    known = config.get_config_copy()  # older releases of torch lack a few
    options = {name: value for name, value in _OPTIONS.items() if name in known}
    with fresh_cache(), torch.no_grad(), warnings.catch_warnings(action="ignore"), _onednn():
        files: Any = aot_compile(graph.module, tuple(graph.inputs), options=options)
        package_aoti(str(whole := path.with_suffix(".new.pt2")), files)
    if shapes != str([each.shape for each in graph.inputs]):
        raise StaysEager("the compiler fixed the number of rows")
    whole.replace(path)


def _onednn() -> AbstractContextManager[object]:
    """Inductor would call oneDNN's product only with constant weights."""
    from torch._inductor import ir, lowering, mkldnn_ir

    def lowered(*arguments: Any) -> Any:
        kernel: Any = mkldnn_ir.LinearUnary
        return ir.TensorBox.create(kernel.create(*arguments))

    if not hardware.is_amd_with_avx512():
        return nullcontext()
    return patch.dict(lowering.lowerings, {torch.ops.mkldnn._linear_pointwise.default: lowered})


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Ctrl-C reaches the C++ compiler too. Were that to fail, the run would go on eagerly, and its
    resume would differ from a run that was never stopped. The compiler inherits the mask.
    """
    stopping = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, stopping)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _progress(label: str) -> Iterator[None]:
    began, done = time.monotonic(), threading.Event()

    def tell() -> None:
        while not done.wait(_SECONDS_BETWEEN_LINES):
            notices.info(f"Compiling {label}: {time.monotonic() - began:.0f} s so far.")

    notices.info(f"Compiling {label}. That is done once, and later runs reuse it.")
    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    notices.info(f"Compiled {label} in {time.monotonic() - began:.0f} s.")
