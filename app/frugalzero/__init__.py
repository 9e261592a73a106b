"""EfficientZero V2 for the hardware you have. Importing this starts nothing."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from frugalzero.parts.protocols import (
    Callback,
    Decision,
    Encoder,
    LossTerm,
    Model,
    Network,
    Networks,
    OptimizerFactory,
    Planner,
    Sizes,
    Unroll,
    ValueTarget,
    Window,
)

if TYPE_CHECKING:
    from frugalzero.agent import Agent

__all__ = [
    "Callback",
    "Decision",
    "Encoder",
    "LossTerm",
    "Model",
    "Network",
    "Networks",
    "OptimizerFactory",
    "Planner",
    "Sizes",
    "Unroll",
    "ValueTarget",
    "Window",
    "load_agent",
    "train",
]


def train(
    exp_config: str | os.PathLike[str] | None = None, overrides: Sequence[str] = ()
) -> dict[str, Any]:
    """Train as the command line would, and return the mapping in `summary.json`.

    Raises `frugalzero.errors.Refused`, `RunFailed` or `Interrupted`.
    """
    from frugalzero.commands.train import train_job
    from frugalzero.settings.loading import read_settings

    return train_job(read_settings(exp_config, overrides), None)


def load_agent(
    path: str | os.PathLike[str], device: str = "cpu", *, trust_code: bool = False
) -> "Agent":
    """The agent in a `.safetensors` file, or in a run folder.

    One with its own encoder, network or planner needs `trust_code`, since those files are run.
    So does `make_env`, where the environment is code that you have not named before.
    """
    from frugalzero.agent import Agent

    return Agent(path, device, trust_code=trust_code)
