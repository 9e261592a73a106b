import numpy as np
import pytest

from frugalzero.envs.making import make_env
from frugalzero.envs.probe import probe
from frugalzero.errors import Refused

DOT = """
    observation_space = Box(0, 255, {shape}, np.uint8)
    def reset(self, **options):
        self.column = 13
        return self.frame(), {{}}
    def step(self, action):
        self.column += 1
        return self.frame(), 0.0, False, False, {{}}
    def frame(self):
        frame = np.zeros((30, 40), np.uint8)
        frame[11, self.column] = 255
        return frame.reshape({shape})
"""


def places(observation):
    """The dot's row and column, or None, in the frame, in what brightened and in what darkened."""
    found = []
    for each in observation.reshape(3, -1):
        bands = each[:12].reshape(6, 2).sum(1), each[12:].reshape(2, 8).sum(0)
        centres = (np.average(5 * np.arange(len(b)) + 2, weights=b) for b in bands)
        found.append([round(centre, 2) for centre in centres] if each.any() else None)
    return found


@pytest.mark.parametrize("shape", [(30, 40), (30, 40, 1), (1, 30, 40)], ids=str)
def test_profiles_show_within_a_band_where_a_dot_is_and_where_it_was(own_env, shape):
    env = make_env(own_env(DOT.format(shape=shape), obs_shape=(6, 8), profiles=True), training=True)
    for _ in range(2):  # a reset forgets the last frame
        assert places(env.reset()[0]) == [[11, 13], None, None]
        for column in range(14, 22):
            observation = env.step(0)[0]
            assert observation in env.observation_space
            assert places(observation) == [[11, column], [11, column], [11, column - 1]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"toy": "pixel_catch"}, "needs env.obs_shape"),
        ({"toy": "two_parts", "obs_shape": (1, 8, 8)}, "one image"),
        ({"game": "CartPole-v1", "obs_shape": (1, 8, 8)}, "env.image_based=true"),
    ],
)
def test_profiles_need_bands_and_one_image(settings, given, message):
    with pytest.raises(Refused, match=message):
        probe(settings(profiles=True, **given))
