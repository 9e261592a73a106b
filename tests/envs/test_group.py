import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from frugalzero.errors import BadData, Refused

both_ways = pytest.mark.parametrize("processes", [False, True])
ONE = np.array([1])


def test_processes_give_the_same_data(settings, group):
    def play(processes):
        envs = group(settings(game="Pendulum-v1"), 2, processes=processes)
        steps, rng = [envs.reset(index, 5 + index) for index in (0, 1)], np.random.default_rng(0)
        for indices in ([0, 1], [1], [1, 0]):
            steps += envs.step(indices, rng.uniform(-1, 1, (len(indices), 1)).astype(np.float32))
        return [step._asdict() for step in steps]

    np.testing.assert_equal(play(True), play(False))


def test_processes_step_at_the_same_time(own_env, group, tmp_path):
    meeting = f"""
        def step(self, action):
            import pathlib, time
            pathlib.Path({str(tmp_path)!r}, str(action)).touch()
            other, end = pathlib.Path({str(tmp_path)!r}, str(1 - action)), time.time() + 10
            while not other.exists() and time.time() < end:
                time.sleep(0.01)
            return self.state, other.exists(), False, False, {{}}
    """
    envs = group(own_env(meeting), 2, processes=True)
    envs.reset(0, 0), envs.reset(1, 0)
    assert [step.score for step in envs.step([0, 1], np.array([0, 1]))] == [1, 1]


def test_observations_differ_when_the_environment_reuses_its_array(own_env, group):
    envs = group(own_env())
    steps = [envs.reset(0, 0), *envs.step([0], ONE), *envs.step([0], ONE)]
    assert [step.observation["vector"][0] for step in steps] == [0, 1, 2]


@pytest.mark.parametrize(
    ("training", "expected"),
    [
        (True, [(1, 3, False, False, False), (1, 7, False, True, True)]),
        (
            False,
            [(3, 3, False, False, False), (7, 7, False, False, False), (5, 5, True, False, True)],
        ),
    ],
)
def test_only_training_clips_and_truncates(settings, group, training, expected):
    own = settings(
        "counting", kwargs={"length": 5}, n_skip=2, clip_reward=True, max_episode_steps=2
    )
    envs = group(own, training=training)
    envs.reset(0, 0)
    assert [envs.step([0], ONE)[0][2:-1] for _ in expected] == expected


@pytest.mark.parametrize("where", ["info", "observation"])
def test_masks_hold_from_reset_on(settings, group, where):
    envs = group(settings("masked", kwargs={"where": where}))
    step = envs.reset(0, 0)
    while not step.game_over:
        state = step.observation["vector"].argmax()
        assert set(np.flatnonzero(step.mask)) == {(state + offset) % 6 for offset in range(3)}
        (step,) = envs.step([0], np.flatnonzero(step.mask)[:1])


@both_ways
def test_nan_names_the_environment_and_the_step(settings, group, processes):
    envs = group(settings("counting", kwargs={"nan_at": 2}), 2, processes=processes)
    envs.reset(1, 9), envs.step([1], ONE)
    with pytest.raises(BadData, match=r"counting: .*NaN.*environment 1, step 2 .*seed=9"):
        envs.step([1], ONE)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ("self.state, np.inf, False, False, {}", "reward is inf"),
        ("self.state, 0, False, False, {'action_mask': [0, 0, 0]}", "allows no action"),
    ],
)
def test_what_cannot_be_learned_from_is_bad_data(own_env, group, outcome, message):
    envs = group(own_env(f"def step(self, a): return {outcome}", clip_reward=True))
    envs.reset(0, 0)
    with pytest.raises(BadData, match=message):
        envs.step([0], ONE)


def test_an_ended_episode_needs_no_legal_action(own_env, group):
    envs = group(own_env("def step(s, a): return s.state, 0, True, True, {'action_mask': [0] * 3}"))
    envs.reset(0, 0)
    (step,) = envs.step([0], ONE)
    assert (step.terminated, step.truncated, step.game_over) == (True, False, True)


def test_a_childs_error_arrives_with_its_traceback_and_replies_stay_in_order(settings, group):
    envs = group(settings("counting", kwargs={"raise_at": 2}), 2, processes=True)
    envs.reset(0, 0), envs.reset(1, 0), envs.step([0], ONE)
    with pytest.raises(RuntimeError, match=r"(?s)toy_envs.py.*broke at step 2"):
        envs.step([0, 1], np.array([0, 0]))
    assert envs.reset(1, 4).observation["vector"].tolist() == [4, 0]


def test_a_child_that_dies_is_reported(own_env, group):
    envs = group(own_env("def step(self, a): import os; os._exit(7)"), processes=True)
    with pytest.raises(RuntimeError, match="status 7"):
        envs.step([0], ONE)


def test_a_failed_start_leaves_no_process(settings, group):
    before = psutil.Process().children()
    with pytest.raises(Refused, match="no function"):
        group(settings("missing"), processes=True)
    assert psutil.Process().children() == before


def test_children_ignore_signals_and_end_with_a_killed_parent(settings, tmp_path):
    hanging, temp = tmp_path / "hanging", tmp_path / "temp"
    temp.mkdir()
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import numpy as np\n"
        "from frugalzero.envs.group import open_envs, EnvSettings\n"
        f"own = {settings('counting', kwargs={'hang_at': 1, 'once': str(hanging)})!r}\n"
        "envs = open_envs(own, 1, training=True, processes=True)\n"
        "print(flush=True); input()\n"
        "envs.reset([0], [0]); envs.step([0], np.array([0]))\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(temp)}
    with subprocess.Popen([sys.executable, script], env=environment, **pipes) as parent:
        try:
            parent.stdout.readline()
            (child,) = psutil.Process(parent.pid).children()
            if sys.platform == "linux":
                mapped = Path(f"/proc/{child.pid}/maps").read_text()
                assert "libtorch" not in mapped and "/dev/shm" not in mapped
            child.send_signal(signal.SIGINT), child.send_signal(signal.SIGTERM)
            os.write(parent.stdin.fileno(), b"\n")
            assert soon(hanging.exists)
        finally:
            parent.kill()
    assert soon(lambda: has_ended(child))
    assert not list(temp.iterdir())


def soon(condition):
    deadline = time.monotonic() + 15
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_only_the_first_environments_render(settings, group):
    envs = group(settings(game="CartPole-v1", n_skip=2), 2, render=1)
    envs.reset(0, 0), envs.reset(1, 0)
    assert (envs.render(0).shape, envs.render(1), envs.fps) == ((400, 600, 3), None, 25)


@pytest.mark.parametrize(
    ("body", "reason"),
    [("", "render_mode"), ("render_mode = 'rgb_array'\ndef render(s): 1 / 0", "ZeroDivision")],
)
def test_an_environment_that_cannot_render_says_why_and_plays_on(own_env, group, body, reason):
    envs = group(own_env(body), render=1)
    envs.reset(0, 0)
    assert envs.render(0) is None and reason in envs.why_no_render
    assert envs.step([0], ONE)[0].score == 1


GLOBAL_NOISE = """
def __init__(self):
    self.level = np.random.rand()
def step(self, action):
    import random
    return np.float32([np.random.normal(), random.random()]), self.level, False, False, {}
"""


def test_global_generators_follow_each_episodes_seed_and_stay_the_callers(own_env, group):
    def played(count):
        envs = group(own_env(GLOBAL_NOISE), count)
        for index in range(count):
            envs.reset(index, 7 + index)
        steps = [envs.step(range(count), np.zeros(count)) for _ in range(3)]
        return [[(*step.observation["vector"], step.score) for step in each] for each in steps]

    np.random.seed(1)
    alone, together = played(1), played(2)
    assert [each[:1] for each in together] == alone
    assert len({number for each in together for step in each for number in step}) == 14
    assert np.random.rand() == np.random.RandomState(1).rand()
