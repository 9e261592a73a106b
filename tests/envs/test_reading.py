"""What an environment gives is read rightly, or refused by name."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from frugalzero.envs import making
from frugalzero.envs.player import Player
from frugalzero.errors import BadData

IMAGE = spaces.Box(0, 255, (8, 8, 1), np.uint8)


class Scripted(gymnasium.Env):
    render_mode = "rgb_array"

    def __init__(self, space=None, actions=None, frame=None, **outcome):
        self.observation_space = space or spaces.Discrete(5)
        self.action_space, self.frame = actions or spaces.Discrete(2), frame
        self.first = np.zeros(self.observation_space.shape, self.observation_space.dtype)
        usual = {"observation": self.first, "reward": 0, "ended": False, "cut": False, "info": {}}
        self.outcome = tuple((usual | outcome).values())

    def reset(self, *, seed=None, options=None):
        return self.first, {}

    def step(self, action):
        return self.outcome

    def render(self):
        return self.frame


@pytest.fixture
def player(monkeypatch, settings):
    def build(env, **changes):
        monkeypatch.setattr(making, "make_gym", lambda *_: env)
        return Player(settings(game="Scripted", **changes), training=True, render=True)

    return build


@pytest.mark.parametrize(
    ("script", "changes", "cause"),
    [
        ({"space": IMAGE, "observation": np.full((8, 8, 1), 300)}, {}, "300 to 300"),
        ({"space": IMAGE, "observation": np.full((8, 8, 1), -1)}, {"obs_shape": (1, 4, 4)}, "-1"),
        ({"space": IMAGE, "observation": np.ones((8, 8, 1))}, {"obs_shape": (1, 4, 4)}, "float64"),
        ({"observation": 1.7}, {}, r"1\.7, where its space has whole numbers"),
        ({"reward": 1e39}, {}, r"the reward is 1e\+39"),
        ({"ended": np.ones(2, bool)}, {}, "terminated is"),
        ({"info": None}, {}, "info is None"),
        ({"info": {"action_mask": [0, -np.inf]}}, {}, "true or 1 for each legal action"),
    ],
)
def test_a_value_outside_its_space_is_refused_with_its_step(player, script, changes, cause):
    playing = player(Scripted(**script), **changes)
    playing.reset(7)
    with pytest.raises(BadData, match=rf"{cause}.*step 1 after reset\(seed=7\)"):
        playing.step(0)


def test_a_wider_type_that_holds_a_right_value_is_read(player):
    assert player(Scripted(observation=2.0)).step(0).observation["vector"].argmax() == 2
    wide = Scripted(IMAGE, observation=np.full((8, 8, 1), 255))
    assert (player(wide).step(0).observation["image0"] == 255).all()


@pytest.mark.parametrize(("value", "byte"), [(0.9, 230), (True, 255), (200.0, 200), (300, 255)])
def test_rendered_frames_keep_their_brightness_in_videos_and_as_observations(player, value, byte):
    env = Scripted(frame=np.full((8, 8, 3), value))
    assert (player(env).render() == byte).all()
    assert (player(env, image_based=True).reset(0).observation["image0"] == byte).all()


def test_masks_by_method_pass_through_wrappers_and_give_each_dimensions_flags(player):
    env = Scripted(actions=spaces.MultiDiscrete([2, 2]))
    env.action_masks = lambda: [True, False, True, True]
    playing = player(TimeLimit(env, 5))
    for step in (playing.reset(0), playing.step(0)):
        assert step.mask.tolist() == [True, True, False, False]
