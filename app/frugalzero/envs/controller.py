"""`eval.baseline`: the user's own controller, for the length of one episode."""

import copy
import inspect
from typing import Any

import numpy as np

from frugalzero.envs.codec import Codec
from frugalzero.errors import BadData
from frugalzero.model.sampling import allowed
from frugalzero.parts.files import load_factory, users_line
from frugalzero.spec import Array


class Controller:
    def __init__(self, name: str, codec: Codec) -> None:
        """A class is made anew, so that it can keep a state."""
        self._name, self._codec, found = name, codec, load_factory("eval.baseline", name)
        self._control: Any = found() if inspect.isclass(found) else found

    def __call__(self, observation: Any, mask: Array | None) -> Any:
        """Its action, as the core names it."""
        try:
            own = self._control(copy.deepcopy(observation))
            action = self._codec.actions.encode(own)
            if mask is not None and not allowed(np.asarray(action), mask, self._codec.spec):
                raise BadData(f"the action is {own}, which action_mask forbids")
        except Exception as error:
            kind = "" if isinstance(error, BadData) else f"{type(error).__name__}: "
            raise BadData(f"eval.baseline={self._name}: {kind}{error}{users_line(error)}") from None
        return action
