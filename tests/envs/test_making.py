import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from frugalzero.envs import opengl
from frugalzero.envs.making import make_env
from frugalzero.envs.probe import probe

EXAMPLES = Path(__file__).parents[2] / "examples"
ATARI = {"env": "Atari", "n_skip": 4}
DMC = {"env": "DMC", "game": "cartpole_swingup", "n_skip": 2}


def play(env, seed, steps):
    env.action_space.seed(seed)
    return [env.reset(seed=seed), *(env.step(env.action_space.sample()) for _ in range(steps))]


@pytest.mark.parametrize(
    "given",
    [
        ATARI | {"game": "Qbert"},
        ATARI | {"game": "Asterix", "gray_scale": True},
        DMC | {"game": "reacher_easy"},
        {"game": "Acrobot-v1"},
    ],
)
def test_a_seed_gives_the_same_episode_whatever_came_before(settings, given):
    with make_env(settings(**given), training=True) as env:
        first, other = play(env, 1, 60), play(env, 2, 150)
        np.testing.assert_equal(play(env, 1, 60), first)
        assert not np.array_equal(other[60][0], first[60][0])
        assert first[60][0] in env.observation_space


def test_atari_frames_match_the_emulators_own_environment_which_has_another_seed(settings):
    ours = make_env(settings(**ATARI, game="Asterix", obs_shape=(3, 210, 160)), training=True)
    rules = {"frameskip": 1, "repeat_action_probability": 0}
    theirs = make_env(settings(game="ALE/Asterix-v5", kwargs=rules), training=True)
    assert ours.action_space == theirs.action_space
    ours.reset(seed=3), theirs.reset(seed=3)
    noops = ours.unwrapped._ale.getEpisodeFrameNumber()
    assert 1 <= noops <= 30
    for _ in range(noops):
        theirs.step(0)
    score = 0
    for action in np.random.default_rng(0).integers(9, size=120):
        frames, rewards, *_ = zip(*(theirs.step(action) for _ in range(4)), strict=True)
        frame, reward, *_ = ours.step(action)
        assert np.array_equal(frame, np.maximum(*frames[2:])) and reward == sum(rewards)
        score += reward
    assert score > 1


@pytest.mark.parametrize(("training", "endings"), [(True, [False] * 4 + [True]), (False, [True])])
def test_a_lost_life_ends_an_episode_in_training_only(settings, group, training, endings):
    envs = group(settings(**ATARI, game="Breakout", episodic=True), training=training)
    steps = [envs.reset(0, 0)]
    while not steps[-1].game_over:
        steps += envs.step([0], np.array([1]))  # serve, and never move
    assert [step.game_over for step in steps if step.terminated] == endings
    assert steps[0].observation["image0"].shape == (3, 96, 96)


@pytest.mark.parametrize("episodic", [True, False])
def test_the_training_cap_counts_a_life_and_then_ends_no_game(settings, group, episodic):
    envs = group(settings(**ATARI, game="Breakout", episodic=episodic, max_episode_steps=40))
    envs.reset(0, 0)
    steps = [envs.step([0], np.array([int(n == 0)]))[0] for n in range(120 if episodic else 40)]
    lost = next((n for n, step in enumerate(steps) if step.terminated), -1)  # the one ball served
    assert (lost > 0) == episodic
    assert [n for n, step in enumerate(steps) if step.truncated] == [lost + 40, lost + 80][
        : 1 + episodic
    ]
    assert any(step.game_over for step in steps) != episodic


def test_a_dmc_task_that_ends_by_itself_is_terminated(settings):
    with make_env(settings(**DMC | {"game": "lqr_lqr_2_1"}), training=True) as env:
        env.reset(seed=0)
        with (physics := env.unwrapped._env.physics).reset_context():
            physics.data.qpos[:] = 0
        assert env.step(np.zeros(1))[2:4] == (True, False)


@pytest.mark.parametrize(("training", "transitions"), [(True, 50), (False, 500)])
def test_dmc_counts_frames_and_always_truncates(settings, training, transitions):
    with make_env(settings(**DMC, max_episode_steps=100), training=training) as env:
        ends = [step[2:4] for step in play(env, 0, transitions)[1:]]
    assert ends == [(False, False)] * (transitions - 1) + [(False, True)]


def run_fresh(code, **variables):
    """OpenGL is set up once in a process, so each case needs its own."""
    header = "from frugalzero.envs.group import open_envs, EnvSettings\n"
    environment = {
        k: v for k, v in os.environ.items() if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM")
    }
    command = [sys.executable, "-c", header + code]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True)


def test_dmc_renders_after_states_without_opengl_and_exits_quietly(settings):
    result = run_fresh(f"""
import sys
open_envs({settings(**DMC)!r}, 1, training=True).reset([0], [0])
assert "OpenGL" not in sys.modules
film = open_envs({settings(**DMC)!r}, 1, training=False, render=1)
film.reset([0], [0])
print(film.render(0).shape, film.fps)
film.close()
pixels = open_envs({settings(**DMC, image_based=True, obs_shape=(3, 48, 64))!r}, 1, training=True)
frame = pixels.reset([0], [0])[1].observation["image0"][0]
print(frame.shape, frame.std() > 10)
""")
    assert (result.stderr, result.stdout) == ("", "(240, 320, 3) 50.0\n(3, 48, 64) True\n")


def test_plain_rendering_shows_the_same_scene_in_every_episode_and_still_films(settings):
    pixels = DMC | {"game": "ball_in_cup_catch", "image_based": True, "obs_shape": (3, 48, 64)}
    result = run_fresh(f"""
import numpy as np
full = open_envs({settings(**pixels)!r}, 1, training=True)
used, new = (
    open_envs({settings(**pixels, plain_rendering=True)!r}, 1, training=False, render=film)
    for film in (1, 0)
)
def frame(group, seed):
    return group.reset([0], [seed])[1].observation["image0"].astype(float).ravel()
other, later = frame(used, 1), frame(used, 2)
print((later == frame(new, 2)).all(), (later != other).any(), used.render(0).shape)
print(0.9 < np.corrcoef(later, frame(full, 2))[0, 1] < 0.99999)
""")
    assert (result.stderr, result.stdout) == ("", "True True (240, 320, 3)\nTrue\n")


@pytest.mark.skipif(not find_spec("triton"), reason="Only CUDA builds of torch bring Triton.")
@pytest.mark.parametrize("named", [False, True])
def test_torchs_compiler_can_be_imported_after_rendering(settings, named):
    code = f"""
open_envs({settings(**DMC, image_based=True)!r}, 1, training=True).reset([0], [0])
import triton
"""
    result = run_fresh(code, **{"MUJOCO_GL": opengl._working_backend()} if named else {})
    assert result.returncode == 0, result.stderr


def test_gymnasiums_mujoco_tasks_render_without_a_display(settings):
    result = run_fresh(f"""
film = open_envs({settings(game="Hopper-v5")!r}, 1, training=False, render=1)
film.reset([0], [0])
print(film.render(0).std() > 10)
film.close()
""")
    assert (result.stderr, result.stdout) == ("", "True\n")


def test_without_opengl_dmc_states_play_and_pixels_name_the_package(settings):
    code = f"""
film = open_envs({settings(**DMC)!r}, 1, training=False, render=1)
film.reset([0], [0])
print(film.render(0), film.why_no_render)
open_envs({settings(**DMC, image_based=True)!r}, 1, training=True)
"""
    result = run_fresh(code, MUJOCO_GL="disable")
    assert result.stdout.startswith("None") and "libosmesa6" in result.stdout
    assert "Refused" in result.stderr and "libosmesa6" in result.stderr


@pytest.mark.parametrize(
    ("given", "shapes"),
    [
        ({"game": "CartPole-v1", "image_based": True, "obs_shape": (3, 40, 60)}, [(3, 40, 60)]),
        ({"game": "CartPole-v1", "image_based": True, "gray_scale": True}, [(1, 96, 96)]),
        ({"game": "CartPole-v1", "obs_shape": (10,), "gray_scale": True}, [(4,)]),
        ({"toy": "pixel_catch", "image_based": True}, [(1, 28, 28)]),
        ({"toy": "two_parts", "obs_shape": (1, 8, 12)}, [(3,), (1, 8, 12)]),
        ({"toy": "pixel_catch", "obs_shape": (1, 7, 5), "profiles": True}, [(6 * 12,)]),
        (ATARI | {"game": "Pong", "obs_shape": (3, 6, 4), "profiles": True}, [(3 * 6 * 10,)]),
    ],
)
def test_images_take_the_shape_asked_for(settings, given, shapes):
    assert [part.shape for part in probe(settings(**given)).codec.spec.parts] == shapes


def test_resizing_averages_over_areas_and_grey_weighs_the_colours(own_env):
    striped = """
        observation_space = Box(0, 255, (3, 8, 8), np.uint8)
        def reset(self, **options):
            frame = np.zeros((3, 8, 8), np.uint8)
            frame[1, :4, ::2] = 255
            return frame, {}
    """
    env = make_env(own_env(striped, obs_shape=(1, 4, 4)), training=True)
    assert env.reset()[0][..., 0].tolist() == [[75] * 4] * 2 + [[0] * 4] * 2


@pytest.mark.parametrize(
    "given",
    [
        {"factory": f"{EXAMPLES}/treasure.py:make"},
        {"game": "treasure:Treasure-v0", "import_path": str(EXAMPLES)},
    ],
)
def test_the_guides_example_plays_and_renders_in_both_forms(settings, group, given):
    own = settings(kwargs={"size": 4}, **given)
    found = probe(own)
    assert (found.episode_limit, found.user_code) == (30, (str(EXAMPLES / "treasure.py"),))
    envs = group(own, render=1, processes=True)
    step = envs.reset(0, 0)
    while not step.game_over:
        down, right = step.observation["vector"][2:] - step.observation["vector"][:2]
        action = int(down > 0) if down else 2 + int(right > 0)
        assert step.mask[action]
        (step,) = envs.step([0], np.array([action]))
    assert (step.score, step.terminated, envs.render(0).shape) == (10, True, (128, 128, 3))
