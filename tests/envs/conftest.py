import contextlib
import dataclasses
import textwrap

import numpy as np
import pytest
import toy_envs

from frugalzero.envs.group import open_envs
from frugalzero.envs.steps import Step
from frugalzero.settings.schema import KEYS, EnvSettings


@pytest.fixture
def settings():
    """Builds `EnvSettings` from the defaults; a first argument names a toy task."""

    def build(toy=None, **given):
        values = {
            each.name: KEYS[f"env.{each.name}"].default for each in dataclasses.fields(EnvSettings)
        }
        values |= {"game": "mine", "import_path": None, "n_stack": 1, "n_skip": 1}
        if toy:
            values["factory"] = f"{toy_envs.__file__}:{toy}"
        return EnvSettings(**values | given)

    return build


class OneByOne:
    """A group that answers with a step for each environment."""

    def __init__(self, envs):
        self.envs = envs

    def __getattr__(self, name):
        return getattr(self.envs, name)

    def reset(self, row, seed):
        return self._split(self.envs.reset(np.array([row]), [seed])[1])[0]

    def step(self, rows, actions):
        return self._split(self.envs.step(np.array(rows), actions))

    @staticmethod
    def _split(step):
        return [
            Step(
                {name: part[row] for name, part in step.observation.items()},
                *(None if each is None else each[row] for each in step[1:]),
            )
            for row in range(len(step.score))
        ]


@pytest.fixture
def group():
    """Builds groups, and closes them after the test."""
    with contextlib.ExitStack() as stack:

        def build(settings, count=1, training=True, **options):
            made = OneByOne(open_envs(settings, count, training=training, **options))
            return stack.enter_context(contextlib.closing(made))

        yield build


@pytest.fixture
def own_env(tmp_path, settings):
    """Writes a sound environment, with `body` added to its class, and gives its settings."""

    def write(body="", **given):
        file = tmp_path / "own_env.py"
        file.write_text(SOUND + textwrap.indent(textwrap.dedent(body), "    "))
        return settings(factory=f"{file}:Own", **given)

    return write


SOUND = """\
import gymnasium
import numpy as np
from gymnasium.spaces import *

class Own(gymnasium.Env):
    observation_space = Box(-9, 9, (2,))
    action_space = Discrete(3)
    def reset(self, *, seed=None, options=None):
        self.state = np.zeros(2, np.float32)
        return self.state, {}
    def step(self, action):
        self.state += 1
        return self.state, 1.0, False, False, {}
"""
