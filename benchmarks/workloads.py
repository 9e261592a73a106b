"""Settings and spaces for the benchmarks."""

from typing import Any

from frugalzero.settings.loading import read_settings
from frugalzero.spec import Part, Spec

WALKER = Spec((Part("vector", "vector", (24,)),), discrete=False, action_size=6)
CARTPOLE = Spec((Part("vector", "vector", (4,)),), discrete=True, action_size=2)
PONG = Spec((Part("image0", "image", (3, 96, 96)),), discrete=True, action_size=6)
SMALL_PONG = Spec((Part("vector", "vector", (288,)),), discrete=True, action_size=6)
WALKER_PIXELS = Spec(PONG.parts, discrete=False, action_size=6)
SMALL_WALKER_PIXELS = Spec((Part("image0", "image", (1, 64, 64)),), discrete=False, action_size=6)


def preset(name: str) -> dict[str, Any]:
    return read_settings(name, ()).values
