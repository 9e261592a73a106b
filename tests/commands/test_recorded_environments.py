"""A log is scored in the environment that it records."""

import json
import sys

import gymnasium
import minari
import pytest
from minari.data_collector import EpisodeBuffer
from support import evaluate, rows, saved, train

from frugalzero.errors import Refused

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")
OFFLINE = {"data__total_transitions": 0, "train__training_steps": 2, "eval__n_episodes": 1}
OFFLINE |= {"data__dataset": "logs-v0", "eval__max_episode_steps": "auto"}
WAGE = """
import gymnasium

class Wage(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, False, False, {}

gymnasium.register("Wage-v0", f"{__name__}:Wage", max_episode_steps=10)
"""


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


def log(env, judged=None):
    seen, steps = [env.reset(seed=0)[0]], []
    while not steps or not any(steps[-1][2:]):
        observation, *rest, _ = env.step(0)
        seen.append(observation)
        steps.append((0, *rest))
    columns = zip(
        ("actions", "rewards", "terminations", "truncations"), zip(*steps, strict=True), strict=True
    )
    episode = EpisodeBuffer(observations=seen, **{name: list(each) for name, each in columns})
    minari.create_dataset_from_buffers("logs-v0", [episode], env=env, eval_env=judged)


def test_its_wrappers_and_limits_hold_in_training_and_in_every_evaluation(tmp_path):
    def car(steps):
        made = gymnasium.make("MountainCar-v0", max_episode_steps=steps)
        return gymnasium.wrappers.ClipReward(made, -0.5, 0.5)

    log(car(6), car(8))
    played = OFFLINE | {"data__total_transitions": 24}
    assert train(tmp_path / "run", **played)["final_score"] == -4
    assert {row["train/return"] for row in rows(tmp_path / "run", "train/return")} == {-3}
    assert evaluate(tmp_path / "run") == -4
    assert evaluate(tmp_path / "run", env__spec=None, eval__max_episode_steps=300) <= -100
    assert train(tmp_path / "named", env__game="MountainCar-v0", **OFFLINE)["final_score"] == -4


@pytest.fixture
def packaged(tmp_path, monkeypatch):
    """A log of an environment whose module is not imported. Returns the module's name."""
    (tmp_path / f"{tmp_path.name}.py").write_text(WAGE)
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        log(*(gymnasium.make(f"{tmp_path.name}:Wage-v0", pay=pay) for pay in (2.0, 3.0)))
    del sys.modules[tmp_path.name], gymnasium.registry["Wage-v0"]
    yield tmp_path.name
    gymnasium.registry.pop("Wage-v0", None)


@pytest.mark.parametrize("leave", ["flag", "module"])
def test_a_packages_environment_needs_leave_and_keeps_the_logs_arguments(tmp_path, packaged, leave):
    with pytest.raises(Refused, match=f"trust_code=true.*env.game={packaged}:Wage-v0"):
        train(tmp_path / "run", **OFFLINE)
    assert packaged not in sys.modules
    given = {"trust_code": True} if leave == "flag" else {"env__game": f"{packaged}:Wage-v0"}
    assert train(tmp_path / "run", **OFFLINE | given)["final_score"] == 30
    assert evaluate(tmp_path / "run", env__kwargs={"pay": 4}) == 40


@pytest.mark.parametrize("spaces", [True, False])
@pytest.mark.parametrize("entry", ["os:mkdir", "gymnasium.envs.registration:make"])
def test_an_entry_point_that_is_no_environment_is_not_called(tmp_path, entry, spaces):
    log(gymnasium.make("CartPole-v1"))
    file = tmp_path / "minari/logs-v0/data/metadata.json"
    metadata = json.loads(file.read_text())
    spec = json.loads(metadata["env_spec"]) | {"entry_point": entry, "kwargs": {"path": "made"}}
    kept = {name: value for name, value in metadata.items() if spaces or "_space" not in name}
    file.write_text(json.dumps(kept | {"env_spec": json.dumps(spec)}))
    with pytest.raises(Refused, match=f"not named before: {entry}"):
        train(tmp_path / "run", **OFFLINE)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("released", [False, True])
def test_a_saved_dataset_meets_the_checks_of_its_run(tmp_path, released):
    made = {"env__n_skip": 4, "env__clip_reward": True, "data__total_transitions": 24}
    pendulum = {"env__game": "Pendulum-v1"}
    train(tmp_path / "first", data__save_as_dataset=True, **made | pendulum)
    dataset = tmp_path / "first/dataset-v0"
    if released:
        metadata = json.loads((file := dataset / "data/metadata.json").read_text())
        del metadata["frugalzero"]
        file.write_text(json.dumps(metadata))
    else:
        dataset = dataset.rename(tmp_path / "moved")
    offline = OFFLINE | {"data__dataset": dataset}
    for given, cause in (({}, "n_skip=4"), ({"env__n_skip": 4}, "clip_reward=true")):
        with pytest.raises(Refused, match=cause):
            train(tmp_path / "run", **offline | pendulum | given)
    train(tmp_path / "run", **offline)
    assert set(saved(tmp_path / "run", "replay")["reward"]) == {-1}
