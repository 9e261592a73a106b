"""A function that runs as machine code where that does just what its Python would."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from frugalzero.compiler.python_state import Snapshot, StaysEager, Witness
from frugalzero.errors import JobError
from frugalzero.host import hardware
from frugalzero.loggers.notices import notices
from frugalzero.replay.records import arrays_of

MOST_ROWS = 2**15  # with `any_rows`; cuDNN's batch norm takes another course at twice as many
_PIECE = 1024  # numbers that are compared together, so that a small layer counts too
# Of a piece's length. It is there for gross faults: rounding can flip a choice or a ReLU.
_TOLERATED = 0.1
_TOLERATED_IN_HALF = 1.0  # of the whole, since rounding alone moves a small layer's by as much
_NEGLIGIBLE = 1e-4  # of the longest piece of that output
_NO_COMPILER = "there is no C++ compiler (install g++, or name one in CXX)"
_OUTPUT = object()


class Compiled[Outputs: tuple[Any, ...]]:
    """The first call decides, so that nothing is ever called that would not be called eagerly.

    Arguments are records of tensors. Their shapes stay the same, except that with `any_rows` the
    first axis may have any length. The function returns a named tuple, whose fields are tensors or
    constants. `unanimous` tells whether all ranks say yes, where it exchanges tensors with others.
    """

    def __init__(
        self,
        function: Callable[..., Outputs],
        label: str,
        wanted: bool,
        *,
        half: bool = False,
        any_rows: bool = False,
        unanimous: Callable[[bool], bool] = bool,
    ) -> None:
        self._function, self._label, self._undecided = function, label, wanted
        self._half, self._any_rows, self._unanimous = half, any_rows, unanimous
        self._fast: Callable[..., Outputs] | None = None
        self._guarded: list[object] = []
        self._frozen = Snapshot()

    @property
    def active(self) -> bool:
        return self._fast is not None

    def __call__(self, *arguments: Any) -> Outputs:
        if self._undecided:
            self._undecided = False
            return self._first_call(arguments)
        return (self._fast or self._function)(*arguments)

    def notice_changes(self) -> None:
        """Call it whenever other code has had a turn, since a callback may steer a user's part."""
        if self._guarded:
            try:
                self._together(lambda: self._frozen.require_same(Snapshot(*self._guarded)))
            except StaysEager as reason:
                self._stay_eager(reason)

    def _first_call(self, arguments: tuple[Any, ...]) -> Outputs:
        witness = Witness(self._function)
        tensors = witness.before.tensors
        undo = _way_back(tensors)
        with witness.watching():
            outputs = self._function(*arguments)
        redo = _way_back(tensors)  # a trace really adds to a tensor of one number
        try:
            self._together(_require_compiler)
            self._together(witness.require_nothing_frozen)
            fast: Callable[..., Outputs] = self._together(lambda: self._build(arguments))
            self._together(lambda: self._compare(fast, arguments, tensors))
        except StaysEager as reason:
            self._stay_eager(reason)
            redo()
            return outputs
        # Even this call is the build's, so that a resumed run rounds as an unbroken one does.
        undo()
        self._fast = fast
        if witness.ran_users_code:
            self._guarded = witness.before.users
            self._frozen = Snapshot(*self._guarded)
        return fast(*arguments)

    def _together(self, stage: Callable[[], Any]) -> Any:
        try:
            result = stage()
        except JobError:
            raise
        except Exception as error:  # a compiler's faults come as errors of many types
            self._unanimous(False)
            if isinstance(error, StaysEager):
                raise
            line = str(error).strip().partition("\n")[0]
            raise StaysEager(f"compiling failed ({type(error).__name__}: {line})") from None
        if not self._unanimous(True):
            raise StaysEager("another rank cannot compile it")
        return result

    def _stay_eager(self, reason: StaysEager) -> None:
        self._fast, self._guarded = None, []
        label = "The agent" if str(reason) == _NO_COMPILER else self._label.capitalize()
        notices.warning(f"{label} runs eagerly, which is slower: {reason}.")

    def _build(self, arguments: tuple[Any, ...]) -> Callable[..., Outputs]:
        # Imported only when used: they take seconds.
        from frugalzero.compiler.builds import built
        from frugalzero.compiler.graph import trace

        with torch.inference_mode(False):
            graph = trace(self._function, arguments, self._any_rows)
            run = built(graph, self._label)
        reached, first = graph.reached, int(self._any_rows)
        forms = [(each.shape[first:], each.dtype) for each in arrays_of(arguments)]
        make, fields = (
            graph.fields._make,
            [_OUTPUT if isinstance(x, Tensor) else x for x in graph.fields],
        )

        def fast(*arguments: Any) -> Any:
            inputs = [each.contiguous() for each in arrays_of(arguments)]
            # The machine code checks nothing, and would read past the end.
            assert forms == [(each.shape[first:], each.dtype) for each in inputs]
            with torch.no_grad():
                outputs = iter(run(inputs + reached))
            return make([next(outputs) if each is _OUTPUT else each for each in fields])

        return fast

    def _compare(
        self, fast: Callable[..., Outputs], arguments: tuple[Any, ...], tensors: list[Tensor]
    ) -> None:
        results: list[Any] = []
        for function in (self._function, fast):
            with _every_layer_awake(tensors):
                results.append(function(*arguments))
        for name, due, found in zip(results[0]._fields, *results, strict=True):
            if isinstance(due, Tensor) and _differs(found, due, self._half):
                raise StaysEager(f"the compiled code gives other numbers ({name})")


def _differs(found: Tensor, due: Tensor, half: bool) -> bool:
    piece, tolerated = (due.numel(), _TOLERATED_IN_HALF) if half else (_PIECE, _TOLERATED)

    def lengths(tensor: Tensor) -> Tensor:
        padded = nn.functional.pad(tensor.flatten(), (0, -tensor.numel() % piece))
        return padded.view(-1, piece).square().sum(1).sqrt()

    found, due = (each.double().nan_to_num(0, 0, 0) for each in (found, due))
    allowed = tolerated * lengths(due) + _NEGLIGIBLE * lengths(due).max()
    return bool((lengths(found - due) > allowed).any())


def _require_compiler() -> None:
    if not hardware.compiler():
        raise StaysEager(_NO_COMPILER)


def _way_back(tensors: Sequence[Tensor]) -> Callable[[], None]:
    """To what these tensors and torch's generators are now."""
    copies = [each.detach().clone() for each in tensors]
    on_cpu = torch.get_rng_state()
    on_gpus = {x.device: torch.cuda.get_rng_state(x.device) for x in tensors if x.is_cuda}

    @torch.no_grad()
    def undo() -> None:
        for tensor, copy in zip(tensors, copies, strict=True):
            if not torch.equal(tensor, copy):  # an expanded tensor cannot be written to
                tensor.copy_(copy)
        torch.set_rng_state(on_cpu)
        for device, state in on_gpus.items():
            torch.cuda.set_rng_state(state, device)

    return undo


@contextmanager
def _every_layer_awake(tensors: Sequence[Tensor]) -> Iterator[None]:
    """A layer that starts at zero hides all before it. Afterwards, all is as it was."""
    undo, generator = _way_back(tensors), torch.Generator().manual_seed(0)
    try:
        with torch.no_grad():
            for tensor in tensors:
                if isinstance(tensor, nn.Parameter) and not tensor.any():
                    tensor.copy_(0.05 * torch.randn(tensor.shape, generator=generator))
        yield
    finally:
        undo()
