import sys

import pytest

from frugalzero.envs.making import make_env
from frugalzero.envs.probe import probe
from frugalzero.errors import Refused


@pytest.mark.parametrize(
    ("given", "limit"),
    [
        ({"game": "CartPole-v1", "max_episode_steps": 7}, 500),
        ({"game": "CartPole-v1", "n_skip": 3}, 167),
        ({"game": "CartPole-v1", "kwargs": {"max_episode_steps": 900}}, 900),
        ({"env": "Atari", "game": "MsPacman", "n_skip": 4, "max_episode_steps": 3000}, 27_000),
        ({"env": "DMC", "game": "ball_in_cup_catch", "n_skip": 2}, 500),
        ({"toy": "reach"}, 25),
        ({"toy": "counting", "kwargs": {"length": None}}, None),
    ],
)
def test_the_episode_limit_is_the_environments_own(settings, given, limit):
    assert probe(settings(**given)).episode_limit == limit


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"game": "Cartpole-v1"}, "env.game=Cartpole-v1 .* CartPole-v1"),
        ({"game": "Pong"}, "exp_config=atari"),
        ({"game": "walker_walk"}, "exp_config=dmc_state"),
        ({"env": "Atari", "game": "Asterics"}, "mean .*Asterix"),
        ({"env": "Atari", "game": "Combat"}, "one-player"),
        ({"env": "Atari", "game": "Pong", "kwargs": {"mode": 1}}, "env.kwargs"),
        ({"env": "DMC", "game": "walker_wlak"}, "mean walker_walk"),
        ({"env": "DMC", "game": "CartPole-v1"}, "env.env=Gym"),
        ({"game": "no_such_module:Mine-v0"}, "env.import_path"),
        ({"game": "CartPole-v1", "kwargs": {"size": 5}}, "'size'.* env.kwargs"),
        ({"factory": "/no/such_file.py:make"}, "no file /no/such_file.py"),
        ({"toy": "raech"}, "mean reach"),
        ({"toy": "masked", "n_skip": 2}, "env.n_skip=1"),
        ({"toy": "reach", "image_based": True}, "env.image_based=false"),
    ],
)
def test_a_wrong_setting_is_refused_in_one_line(settings, given, message):
    with pytest.raises(Refused, match=message) as refusal:
        probe(settings(**given))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("n_skip", [1, 2])
@pytest.mark.parametrize(
    "body",
    [
        "def reset(self): return np.zeros(2)",
        "def reset(self, **options): return np.zeros(2)",
        "def step(self, action): return np.zeros(2), 0.0, False, {}",
        "def __new__(cls): return object()",
    ],
)
def test_the_old_gym_interface_is_refused_by_naming_the_new(own_env, body, n_skip):
    with pytest.raises(Refused, match=r"env\.factory.*terminated, truncated, info"):
        probe(own_env(body, n_skip=n_skip))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def step(self, action): 1 / 0", r"ZeroDivisionError: .*own_env.py, line 14\)"),
        ("import not_installed", r"not_installed.*own_env.py, line 14\)"),
        ("def broken(:", r"SyntaxError: .*own_env.py, line 14\)"),
        ("observation_space = Box(0, 1, (3,))", r"shape \(2,\), but its space has \(3,\)"),
        ("action_space = Box(-np.inf, np.inf)", "env.factory=.*unbounded"),
        ("def step(self, a): return self.state, None, False, False, {}", "reward is None"),
        ("def reset(self, **_): return [0, 0], {'action_mask': [1, 1]}", "2 entries.* 3 actions"),
    ],
)
def test_a_fault_in_the_users_code_is_refused_with_its_place(own_env, body, message):
    with pytest.raises(Refused, match=message):
        probe(own_env(body))


@pytest.mark.parametrize(
    ("kind", "module", "command"),
    [
        ("Atari", "ale_py", r'pip install ".\[atari\]"'),
        ("DMC", "dm_control.suite", r'pip install ".\[dmc\]" && pip install --no-deps dm_control'),
    ],
)
def test_a_missing_extra_is_named(settings, monkeypatch, kind, module, command):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Refused, match=command):
        probe(settings(env=kind))


def test_user_code_is_what_the_factory_imports_also_the_second_time(settings, tmp_path):
    (tmp_path / "probed_package").mkdir()
    (tmp_path / "probed_package" / "rules.py").write_text("GAME = 'CartPole-v1'")
    (tmp_path / "probed_sibling.py").write_text("import colorsys, gymnasium")
    (tmp_path / "unused.py").touch()
    (tmp_path / "probed.py").write_text(
        "import probed_sibling, probed_package.rules\n"
        "def make(): return probed_sibling.gymnasium.make(probed_package.rules.GAME)"
    )
    own = settings(factory=f"{tmp_path}/probed.py:make")
    names = ("probed.py", "probed_package", "probed_sibling.py")
    assert probe(own).user_code == probe(own).user_code == tuple(str(tmp_path / n) for n in names)
    assert probe(settings(game="Acrobot-v1")).user_code == ()


def test_a_factory_that_is_absent_here_is_found_as_a_module(settings):
    env = make_env(settings(factory="/another/node/toy_envs.py:counting"), training=True)
    assert env.reset(seed=7)[0].tolist() == [7, 0]


def test_ids_that_need_a_registering_call(settings, tmp_path, monkeypatch):
    (tmp_path / "arcade.py").write_text(
        "import gymnasium\n"
        "def register(): gymnasium.register('Arcade/Table-v0', 'toy_envs:table')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(Refused, match=r"Importing arcade does not register it.*env\.factory"):
        probe(settings(game="arcade:Arcade/Table-v0"))
    declared = tmp_path / "arcade-1.dist-info"
    declared.mkdir()
    (declared / "METADATA").write_text("Name: arcade\nVersion: 1\n")
    (declared / "entry_points.txt").write_text("[gymnasium.envs]\nArcade = arcade:register\n")
    assert probe(settings(game="arcade:Arcade/Table-v0")).episode_limit == 20


@pytest.mark.parametrize("wrapper", ["NormalizeObservation", "NormalizeReward"])
def test_a_wrapper_that_learns_statistics_is_refused_unless_they_are_fixed(
    settings, tmp_path, wrapper
):
    (file := tmp_path / f"{wrapper}.py").write_text(
        "import gymnasium as g\n"
        "def make(learns):\n"
        f"    env = g.wrappers.{wrapper}(g.make('CartPole-v1'))\n"
        "    env.update_running_mean = learns\n"
        "    return g.wrappers.TimeLimit(env, 9)\n"
    )
    assert probe(settings(factory=f"{file}:make", kwargs={"learns": False})).episode_limit == 9
    with pytest.raises(Refused, match=f"{wrapper}, which learns .* already standardises"):
        probe(settings(factory=f"{file}:make", kwargs={"learns": True}))
