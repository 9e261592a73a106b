"""NumPy's and Python's global generators, of which each environment gets its own."""

import random
from typing import Any

import numpy as np

_NUMPY: Any = np.random  # its stubs lack these two functions


class GlobalGenerators:
    """In force within `with`. So an episode follows its seed, whatever is stepped beside it."""

    def __init__(self, seed: int) -> None:
        self._numpy: np.random.BitGenerator = np.random.MT19937(seed)
        self._python = random.Random(seed).getstate()

    def _swap(self, *_: object) -> None:
        numpy, python = _NUMPY.get_bit_generator(), random.getstate()
        _NUMPY.set_bit_generator(self._numpy)
        random.setstate(self._python)
        self._numpy, self._python = numpy, python

    __enter__ = __exit__ = _swap
