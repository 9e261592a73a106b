"""Minigrid without its mission, which is text: env.factory=examples/minigrid_view.py:make"""

import gymnasium
import numpy as np
from minigrid.wrappers import ImgObsWrapper, OneHotPartialObsWrapper


def make(name: str = "MiniGrid-Empty-5x5-v0", render_mode: str | None = None) -> gymnasium.Env:
    # The view holds codes of objects, not colours. As flags, it is not taken for a picture.
    env = ImgObsWrapper(OneHotPartialObsWrapper(gymnasium.make(name, render_mode=render_mode)))
    flags = gymnasium.spaces.MultiBinary(env.observation_space.shape)
    return gymnasium.wrappers.TransformObservation(env, np.int8, flags)
