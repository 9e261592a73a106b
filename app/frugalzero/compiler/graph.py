"""A function's operations as a graph, in which every tensor that it reaches is an input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import fake_tensor
from torch.fx.experimental import symbolic_shapes as shapes
from torch.fx.experimental.proxy_tensor import make_fx

from frugalzero.compiler.function import MOST_ROWS
from frugalzero.compiler.python_state import StaysEager
from frugalzero.host import hardware
from frugalzero.replay.records import arrays_of, map_arrays

_TYPICAL_ROWS = 61  # the compiler plans for it, so it must not follow the data
_LANES = 8
_PRODUCTS_FOR_ONEDNN = 2_400_000
_READS_VALUES = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    shapes.GuardOnDataDependentSymNode,
)


class Graph(NamedTuple):
    module: fx.GraphModule  # takes the leaves of the arguments, and then `reached`
    reached: list[Tensor]  # weights, buffers and constants: the function's own, not copies
    fields: Any  # the named tuple that it gave, whose tensors are the outputs

    @property
    def inputs(self) -> list[Tensor]:
        """With shapes and no numbers."""
        return [node.meta["val"] for node in self.module.graph.find_nodes(op="placeholder")]


def trace(function: Callable[..., Any], arguments: Sequence[Any], any_rows: bool) -> Graph:
    """Computes nothing. With `any_rows`, the arguments share a first axis of any length."""
    leaves = arrays_of(arguments)
    sizes = shapes.ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
    mode = fake_tensor.FakeTensorMode(shape_env=sizes, allow_non_fake_inputs=True)
    mode.static_shapes = True
    given = []

    def flat(*tensors: Tensor) -> list[Tensor]:
        rest = iter(tensors)
        given.append(function(*(map_arrays(lambda _: next(rest), each) for each in arguments)))
        return [each for each in given[0] if isinstance(each, Tensor)]

    stand_ins = [_stand_in(mode, leaf, any_rows) for leaf in leaves]
    try:
        with mode, _rows_left_free() if any_rows else nullcontext():
            module = make_fx(flat, _REWRITES)(*stand_ins)
    except _READS_VALUES:
        raise StaysEager("its course or its shapes depend on the numbers in a tensor") from None
    if any_rows and not _any_length(sizes, stand_ins[0].shape[0]):
        raise StaysEager("it fixes the number of rows, as len(x) does and x.shape[0] does not")
    module.graph.eliminate_dead_code()
    reached = _make_inputs_of_attributes(module, mode)
    return Graph(fx.GraphModule(torch.nn.Module(), module.graph), reached, given[0])


@contextmanager
def _rows_left_free() -> Iterator[None]:
    """Torch's C++ would ask how many there are: to choose a convolution, and in recurrent cells."""
    backends: Any = torch.backends
    before, backends.mkldnn.enabled = backends.mkldnn.enabled, False
    try:
        with enable_python_dispatcher(), backends.nnpack.flags(enabled=False):
            yield
    finally:
        backends.mkldnn.enabled = before


def _stand_in(mode: fake_tensor.FakeTensorMode, tensor: Tensor, any_rows: bool) -> Tensor:
    shape = (_TYPICAL_ROWS, *tensor.shape[1:]) if any_rows else tensor.shape
    kinds = [shapes.DimDynamic.STATIC] * len(shape)
    if any_rows:
        kinds[0] = shapes.DimDynamic.DUCK
    context: Any = shapes.StatelessSymbolicContext(dynamic_sizes=kinds)
    blank = torch.empty(shape, dtype=tensor.dtype, device=tensor.device)
    return mode.from_tensor(blank, static_shapes=False, symbolic_context=context)


def _any_length(sizes: shapes.ShapeEnv, rows: Any) -> bool:
    symbol = rows.node.expr
    return symbol.is_Symbol and all(
        guard.expr.subs(symbol, length) for guard in sizes.guards for length in (2, MOST_ROWS)
    )


def _addmm(bias: Tensor, left: Tensor, right: Tensor, beta: float = 1, alpha: float = 1) -> Any:
    """The bias then joins the kernel that follows, and needs no pass of its own."""
    if not (left.is_cpu and beta == alpha == 1):
        return NotImplemented
    if right.shape[1] % _LANES:  # a head's few outputs would leave lanes idle, and rows do not
        return (right.T.mm(left.T).T + bias).contiguous()
    return left.mm(right) + bias


def _mm(left: Tensor, right: Tensor) -> Any:
    """On AMD's processors MKL leaves AVX-512 idle. oneDNN uses it, but takes longer to start."""
    products = left.shape[0] * right.numel()
    if not (left.is_cpu and left.dtype == torch.float32 and isinstance(products, int)):
        return NotImplemented
    least = _PRODUCTS_FOR_ONEDNN * (1 if left.is_contiguous() else 2)  # which it would copy
    if products < least or not (hardware.is_amd_with_avx512() and torch.backends.mkldnn.enabled):
        return NotImplemented
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


def _hardswish(x: Tensor) -> Tensor:
    """Without torch's division, which takes most of its time."""
    return x * (x * (1 / 6) + 0.5).clamp(0, 1)


_REWRITES: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.addmm.default: _addmm,
    torch.ops.aten.mm.default: _mm,
    torch.ops.aten.hardswish.default: _hardswish,
}


def _make_inputs_of_attributes(
    module: fx.GraphModule, mode: fake_tensor.FakeTensorMode
) -> list[Tensor]:
    graph = module.graph
    inputs: dict[Tensor, fx.Node] = {}
    last = graph.find_nodes(op="placeholder")[-1]
    for node in graph.find_nodes(op="get_attr"):
        tensor = getattr(module, node.target)
        if not isinstance(tensor, Tensor):
            raise StaysEager(f"it hands torch a {type(tensor).__name__}")
        if tensor not in inputs:
            with graph.inserting_after(last):
                inputs[tensor] = last = graph.placeholder(f"reached_{len(inputs)}")
            last.meta["val"] = mode.from_tensor(tensor.detach())
        node.replace_all_uses_with(inputs[tensor])
        graph.erase_node(node)
    return list(inputs)
