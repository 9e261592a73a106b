"""The user's own Python files: loading them, and finding them again in errors and imports."""

import difflib
import functools
import importlib
import inspect
import site
import sys
import sysconfig
import traceback
import zlib
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from frugalzero.errors import Refused
from frugalzero.settings.hidden import revealed
from frugalzero.settings.schema import OptimizerSettings, PartSettings

_PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = [
    Path(folder).resolve()
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
]


def folder_of(factory: str) -> Path:
    return Path(factory.rpartition(":")[0]).absolute().parent


def make_importable(folder: Path) -> None:
    if folder.is_dir() and str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def load_factory(key: str, factory: str) -> Callable[..., Any]:
    """What `key` names as `file.py:name`."""
    make_importable(folder_of(factory))
    file, _, name = factory.rpartition(":")
    path = Path(file)
    if path.is_file():
        module = _load(key, path.absolute())
    else:  # on another node, where the file arrives as a module
        module = import_or_refuse(path.stem, f"{key}={factory}: there is no file {file}.")
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        nearest = difflib.get_close_matches(name, set(vars(module)) - {name}, n=1)
        advice = f" Did you mean {nearest[0]}?" if nearest else ""
        raise Refused(f"{key}={factory}: {module.__file__} has no function {name}.{advice}")
    return function


def build_part(name: str, part: PartSettings | OptimizerSettings, *arguments: Any) -> Any:
    assert part.factory
    factory, kwargs = load_factory(f"{name}.factory", part.factory), revealed(part.kwargs)
    try:
        inspect.signature(factory).bind(*arguments, **kwargs)
    except TypeError as error:
        raise Refused(
            f"{name}.factory={part.factory} is called with {'its arguments and ' * bool(arguments)}"
            f"{name}.kwargs={part.kwargs}, which does not fit: {error}."
        ) from None
    return factory(*arguments, **kwargs)


def import_or_refuse(module: str, if_missing: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            raise Refused(if_missing) from None
        raise


def _load(key: str, path: Path) -> ModuleType:
    """Run the file once in this process, under its own name unless another module has that."""
    name = path.stem.replace(".", "_")
    if name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name += f"_{zlib.crc32(bytes(path)):x}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        if spec is None or spec.loader is None:
            raise Refused(f"{key} names {path}, which is not a .py file.")
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def users_line(error: BaseException) -> str:
    """The last place in the user's files that the error passed, to end a message with."""
    own = [
        each for each in traceback.extract_tb(error.__traceback__) if _is_users_file(each.filename)
    ]
    return f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""


@functools.cache
def is_installed(file: str) -> bool:
    """Python's own, or an installed package's. A checkout of FrugalZero is neither."""
    path = Path(file).resolve()
    return (
        file.startswith("<frozen")
        or bool({"site-packages", "dist-packages"} & set(path.parts))
        or any(map(path.is_relative_to, _INSTALLED))
    )


@functools.cache
def is_users(file: str) -> bool:
    return not (is_installed(file) or Path(file).resolve().is_relative_to(_PACKAGE))


def _is_users_file(file: str) -> bool:
    return file.endswith(".py") and is_users(file)


def files_used(folder: Path | None, imported_before: set[str]) -> tuple[str, ...]:
    """The files and package folders that another machine would need.

    What lies in `folder` counts even when an earlier run in this process imported it.
    """
    found = set()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name.startswith("__") or not isinstance(file, str):
            continue
        path = Path(file)
        depth = name.count(".") + (path.name == "__init__.py")
        top = path.parents[depth - 1] if 0 < depth <= len(path.parents) else path
        if (name not in imported_before or top.parent == folder) and _is_users_file(file):
            found.add(str(top))
    return tuple(sorted(found))
