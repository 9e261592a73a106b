"""What a trace would freeze: Python objects that change, and calls to the world outside."""

import functools
import gc
import itertools
import random
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor

from frugalzero.parts.files import is_installed, is_users

_ATOMS = (bool, int, float, complex, str, bytes, type(None))
_OUTSIDE = {"time", "datetime", "random", "os", "posix", "io", "_io", "pathlib", "logging"}
_OUTSIDE_BUILTINS = (print, input)
_READERS = ("numpy", "tolist")  # a tensor's numbers leave by these unseen


class StaysEager(Exception):
    """Its text says why, as a clause about the function."""


class Snapshot:
    """All that can be reached from some objects, but for the insides of installed modules."""

    def __init__(self, *roots: object) -> None:
        self.tensors: list[Tensor] = []
        self.users: list[object] = []  # objects and functions from the user's files
        self._values: list[tuple[str, object]] = []  # each with the name of its owner
        seen: dict[int, object] = {}  # it keeps them alive, so that no id comes twice
        waiting = [("", root) for root in roots]
        while waiting:
            owner, item = waiting.pop()
            if isinstance(item, _ATOMS):
                self._values.append((owner, item if item == item else "NaN"))
            elif id(item) not in seen:
                seen[id(item)] = item
                if isinstance(item, Tensor):
                    self.tensors.append(item)
                elif not is_installed(file := _file_of(item)):
                    owner = getattr(item, "__name__", type(item).__name__)
                    self.users += [item] * is_users(file)
                waiting += [(owner, each) for each in _contents(item)]

    def require_same(self, later: "Snapshot") -> None:
        for before, after in itertools.zip_longest(self._values, later._values):
            if before != after:
                raise StaysEager(f"{(before or after)[0]} keeps Python state that changes")


def _file_of(item: object) -> str:
    if isinstance(item, FunctionType):
        return _file_of_code(item.__code__, item.__globals__)
    kind = item if isinstance(item, type) else type(item)
    module = item if isinstance(item, ModuleType) else sys.modules.get(kind.__module__)
    unfiled = "<string>" if getattr(module, "__name__", "__main__") == "__main__" else "<frozen>"
    return getattr(module, "__dict__", {}).get("__file__") or unfiled


def _file_of_code(code: CodeType, names: dict[str, Any]) -> str:
    """The methods that Python writes for a named tuple or a dataclass count as its own."""
    written = code.co_filename == "<string>" and names.get("__name__") != "__main__"
    return "<frozen>" if written else code.co_filename


def _contents(item: Any) -> Iterable[object]:
    if isinstance(item, Tensor):  # its numbers are an input of the graph
        return id(item), item.requires_grad
    if type(item) in (list, tuple):
        return len(item), *item
    if isinstance(item, dict):
        return len(item), *item.values()
    if isinstance(item, np.ndarray) and not item.dtype.hasobject:
        return [zlib.crc32(item.tobytes())]
    if isinstance(item, FunctionType | ModuleType | type):
        return [id(item), *(() if is_installed(_file_of(item)) else _definition(item))]
    if isinstance(item, itertools.count):
        return [repr(item)]
    if type(item).__module__ != "builtins" or isinstance(item, Iterator):
        with suppress(Exception):  # this alone shows the state of a generator of random numbers
            return [item.__reduce_ex__(4)[1:], type(item)]
    return gc.get_referents(item)


def _definition(item: FunctionType | ModuleType | type) -> list[object]:
    # Python itself fills some entries as it goes, such as `__slotnames__`.
    members = [each for name, each in vars(item).items() if name[:2] != "__" or callable(each)]
    if isinstance(item, FunctionType):
        named = [item.__globals__.get(name) for name in _names(item.__code__)]
        return [*members, *named, item.__closure__, item.__defaults__, item.__kwdefaults__]
    return [*members, getattr(item, "__bases__", ())]


@functools.cache
def _names(code: CodeType) -> tuple[str, ...]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return *code.co_names, *itertools.chain.from_iterable(map(_names, inner))


class Witness:
    """Looks on while a function is called, and changes nothing."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function, self._finding = function, ""
        self._generators, self.before = _global_generators(), Snapshot(function)
        self.ran_users_code = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        profiler: Any = sys.getprofile()
        sys.setprofile(self._hear)
        try:
            yield
        finally:
            sys.setprofile(profiler if callable(profiler) else None)
            getattr(profiler, "enable", bool)()  # cProfile's

    def require_nothing_frozen(self) -> None:
        if self._finding:
            raise StaysEager(self._finding)
        self.before.require_same(Snapshot(self._function))
        if self._generators != _global_generators():
            raise StaysEager("it draws random numbers from NumPy or Python")

    def _hear(self, frame: FrameType, event: str, callee: Any) -> None:
        caller: FrameType | None = frame
        if event == "call":
            self.ran_users_code |= is_users(_file_of_code(frame.f_code, frame.f_globals))
            caller, name = frame.f_back, frame.f_code.co_name
            outside = frame.f_globals.get("__name__", "").partition(".")[0] in _OUTSIDE
        elif event == "c_call":
            holder, name = callee.__self__, callee.__name__
            kind = holder if isinstance(holder, type) else type(holder)
            outside = (callee.__module__ or kind.__module__) in _OUTSIDE
            outside |= callee in _OUTSIDE_BUILTINS or (
                name in _READERS and issubclass(kind, Tensor)
            )
        else:
            return
        if outside and caller and not is_installed(file := caller.f_code.co_filename):
            self._finding = self._finding or f"{file} calls {name} in line {caller.f_lineno}"


def _global_generators() -> object:
    return random.getstate(), Snapshot(np.random.get_state(legacy=False))._values
