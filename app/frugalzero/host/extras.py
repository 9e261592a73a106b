"""What only some users need is installed as an extra."""

from importlib.util import find_spec

from frugalzero.errors import Refused

_MODULES = {
    "games": ("pettingzoo",),
    "minari": ("minari", "h5py"),
    "export": ("onnx", "onnxruntime", "onnxscript"),
    "tensorboard": ("tensorboard",),
}


def require(extra: str, purpose: str) -> None:
    if missing := [module for module in _MODULES[extra] if not find_spec(module)]:
        raise Refused(f'{purpose} needs {", ".join(missing)}: pip install -e ".[{extra}]"')
