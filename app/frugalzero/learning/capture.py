"""A function that is launched as one graph, in place of a kernel at a time."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from frugalzero.replay.records import map_arrays
from frugalzero.transfer import to_device

WARM_UP = 2  # calls that compile, and let the libraries choose their kernels and workspaces
Outputs = TypeVar("Outputs")


class Captured(Generic[Outputs]):
    """Calls `function` on fixed buffers, into which each call's arrays are first copied.

    After the warm-up its Python no longer runs on a GPU. So all that changes between calls must
    be an input, or a tensor that is changed in place.
    """

    def __init__(self, function: Callable[[Any], Outputs], device: torch.device) -> None:
        self._function, self._device = function, device
        self._recorder = CudaRecorder(device) if device.type == "cuda" else Recorder()
        self._calls = 0

    def __call__(self, inputs: Any) -> Outputs:
        arrived = map_arrays(lambda array: to_device(array, self._device), inputs)
        if self._calls == 0:
            self._buffers = map_arrays(Tensor.clone, arrived)
        else:
            map_arrays(Tensor.copy_, self._buffers, arrived)
        self._calls += 1
        if self._calls <= WARM_UP:
            return self._recorder.rehearse(self._run)
        if self._calls == WARM_UP + 1:
            self._replay = self._recorder.record(self._run)
        return map_arrays(Tensor.clone, self._replay())  # the next call overwrites them

    def _run(self) -> Outputs:
        return self._function(self._buffers)


class Recorder:
    """For a device without graphs, where to replay is to run again."""

    def rehearse(self, work: Callable[[], Outputs]) -> Outputs:
        return work()

    def record(self, work: Callable[[], Outputs]) -> Callable[[], Outputs]:
        """Computes nothing yet. Each call of the result does the work."""
        return work


class CudaRecorder(Recorder):
    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)  # the default stream cannot be captured

    def rehearse(self, work: Callable[[], Outputs]) -> Outputs:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            outputs = work()
        torch.cuda.synchronize()
        return outputs

    def record(self, work: Callable[[], Outputs]) -> Callable[[], Outputs]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream):
            outputs = work()

        def replay() -> Outputs:
            graph.replay()
            return outputs

        return replay
