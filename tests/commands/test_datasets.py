"""Runs that start from a log, and runs that leave one."""

import shutil

import gymnasium
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer
from support import (
    SMALL,
    TOYS,
    arguments,
    contents,
    evaluate,
    resume,
    rows,
    same,
    saved,
    train,
    weights,
)

import frugalzero
from frugalzero.errors import Refused
from frugalzero.report.page import write_report
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.storage import Storage
from frugalzero.runtime import single
from frugalzero.runtime.driver import RoleLost

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")
OFFLINE = {"data__total_transitions": 0, "train__training_steps": 12}


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def log(game="Pendulum-v1", spoil=lambda episode: None, named=True):
    """Three episodes of 10 steps, as `logs-v0`. `spoil` changes the second."""
    env, episodes = gymnasium.make(game, max_episode_steps=10), []
    env.action_space.seed(0)
    for seed in range(3):
        first, actions = env.reset(seed=seed)[0], [env.action_space.sample() for _ in range(10)]
        after, *columns, _ = map(list, zip(*map(env.step, actions), strict=True))
        names = ("observations", "actions", "rewards", "terminations", "truncations")
        episodes.append(dict(zip(names, ([first, *after], actions, *columns), strict=True)))
    spoil(episodes[1])
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    buffers = [EpisodeBuffer(**episode, infos={}) for episode in episodes]
    minari.create_dataset_from_buffers("logs-v0", buffers, **({"env": env} if named else spaces))
    return episodes


def test_a_log_fills_the_replay_apart_from_the_budget_and_survives_a_resume(tmp_path):
    episodes, run = log(), tmp_path / "run"
    ended = train(run, data__dataset="logs-v0", data__total_transitions=20)
    assert (ended["transitions"], ended["logged_transitions"], ended["updates"]) == (20, 30, 12)
    shutil.rmtree(tmp_path / "minari")
    assert resume(run, data__total_transitions=32)["transitions"] == 32
    table = saved(run, "replay")
    assert len(table["reward"]) == 62
    assert table["reward"][:30] == pytest.approx(np.ravel([e["rewards"] for e in episodes]))
    assert 2 * table["action"][:30, 0] == pytest.approx(
        np.ravel([e["actions"] for e in episodes]), abs=1e-6
    )
    assert np.flatnonzero(table["previous"][:34] < 0).tolist() == [0, 10, 20, 30, 31, 32, 33]
    assert (table["target_update"][:30] > 0).all()  # reanalysis has reached them


def test_an_offline_run_needs_no_environment_until_it_evaluates(tmp_path, capsys):
    log(named=False)
    folder, run = tmp_path / "minari/logs-v0", tmp_path / "run"
    unasked = {k: v for k, v in SMALL.items() if "episode" not in k}
    values = {"save_path": run, "ray__single_process": True, "data__dataset": folder} | OFFLINE
    ended = frugalzero.train(overrides=arguments(unasked | values))
    assert (ended["status"], ended["final_score"], ended["updates"]) == ("finished", None, 12)
    assert "without a final evaluation" in capsys.readouterr().out
    assert resume(run, train__training_steps=20)["updates"] == 20
    assert evaluate(run, env__game="Pendulum-v1", eval__max_episode_steps=5) < 0
    assert write_report(run).exists()
    with pytest.raises(Refused, match=r"does not name its environment\. Give env\.game"):
        train(tmp_path / "asked", data__dataset=folder / "data", **OFFLINE)


def test_an_offline_run_that_is_resumed_equals_an_unbroken_one(tmp_path):
    log("Acrobot-v1")
    settings = OFFLINE | {"data__dataset": "logs-v0", "train__eval_interval": 6}
    settings["optimizer__lr_decay_type"] = "none"  # a cosine spans the budget, which changes here
    train(tmp_path / "whole", **settings)
    train(tmp_path / "parts", **settings | {"train__training_steps": 6})
    resume(tmp_path / "parts", train__training_steps=12)
    assert same(weights(tmp_path / "whole"), weights(tmp_path / "parts"))
    assert len(rows(tmp_path / "whole", "eval/score")) == 2


def put(column, step, value):
    return lambda episode: episode[column].__setitem__(step, value)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (put("observations", 4, np.full(3, np.nan, "f")), "at step 4, observation holds NaN"),
        (put("actions", 5, np.full(1, np.nan, "f")), "at step 5, the action holds NaN"),
        (put("rewards", 6, np.inf), "at step 6, the reward is inf"),
        (put("truncations", 9, False), "it is cut off: none of its 10 steps"),
        (put("terminations", 3, True), "it ends at step 3"),
        (
            lambda episode: episode["observations"].pop(),
            "it is cut off: .* 11 observations, not 10",
        ),
    ],
)
def test_a_faulty_episode_is_named_with_its_cause(tmp_path, spoil, cause):
    log(spoil=spoil)
    with pytest.raises(Refused, match=f"data.dataset=logs-v0: episode 1: {cause}"):
        train(tmp_path / "run", data__dataset="logs-v0")
    assert not (tmp_path / "run").exists()


def test_logged_actions_beyond_the_bounds_are_clipped_and_counted(tmp_path, capsys):
    log(spoil=put("actions", 5, np.full(1, -3, "f")))
    train(tmp_path / "run", data__dataset="logs-v0", **OFFLINE)
    assert "Clipped 1 of the 30 logged actions" in capsys.readouterr().out
    assert saved(tmp_path / "run", "replay")["action"][15] == -1


def test_what_is_no_dataset_or_does_not_fit_is_refused(tmp_path):
    log()
    for changes, cause in (
        (
            {"env__game": "CartPole-v1"},
            r"episode 0 on it has .* \(3,\), .* environment has .* \(4,\)",
        ),
        ({"env__n_skip": 2}, r"env\.n_skip=1"),
        ({"data__dataset": "other-v0"}, "minari download"),
        ({"data__dataset": tmp_path}, "neither a run folder nor a Minari dataset"),
        ({"data__dataset": None, **OFFLINE}, r"at least 2, or data\.dataset"),
        ({"data__save_as_dataset": True, "data__buffer_size": 50}, r"at most data\.buffer_size"),
    ):
        with pytest.raises(Refused, match=cause):
            train(tmp_path / "run", **{"data__dataset": "logs-v0"} | changes)
    file = tmp_path / "minari/logs-v0/data/main_data.hdf5"
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(Refused, match="episode 0 cannot be read"):
        train(tmp_path / "run", data__dataset="logs-v0")


@pytest.mark.parametrize(
    "environment",
    [
        {"env__game": "Pendulum-v1"},
        {"env__game": "Blackjack-v1"},
        {"env__factory": f"{TOYS}:masked"},
        {"env__factory": f"{TOYS}:masked", "env__kwargs": {"where": "observation"}},
        {"env__factory": f"{TOYS}:two_parts"},
    ],
    ids=["continuous", "tuple", "masked", "mask_observed", "dict"],
)
def test_a_runs_experience_is_the_same_through_minari_and_through_its_folder(
    tmp_path, monkeypatch, environment
):
    first, short = tmp_path / "first", {"train__training_steps": 1, "data__total_transitions": 40}
    train(first, data__save_as_dataset=True, **short, **environment)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(first))
    dataset = minari.load_dataset("dataset-v0")
    assert dataset.total_steps == 40
    space = gymnasium.vector.utils.batch_space(dataset.observation_space, len(dataset[0]) + 1)
    assert space.contains(dataset[0].observations)

    short |= {"data__total_transitions": 0}
    train(tmp_path / "minari", data__dataset="dataset-v0", **short, **environment)
    train(tmp_path / "folder", data__dataset=first, **short)  # which names its environment
    tables = [saved(tmp_path / name, "replay") for name in ("minari", "folder", "first")]
    for column in ("action", "reward", "terminated", "legal"):
        assert tables[0][column] == pytest.approx(tables[1][column], abs=1e-6)
        assert tables[0][column].sum() == pytest.approx(tables[2][column].sum(), abs=1e-3)
    by_minari, by_folder = weights(tmp_path / "minari"), weights(tmp_path / "folder")
    assert all(np.allclose(by_minari[name], by_folder[name], atol=1e-3) for name in by_minari)


def test_a_saved_dataset_leaves_out_the_log_and_follows_the_run(tmp_path):
    log()
    train(tmp_path / "run", data__dataset="logs-v0", data__total_transitions=8)
    for budget in (8, 16):
        resume(tmp_path / "run", data__save_as_dataset=True, data__total_transitions=budget)
        dataset = minari.MinariDataset(tmp_path / "run/dataset-v0/data")
        assert dataset.total_steps == budget
    assert dataset.recover_environment().spec.id == "Pendulum-v1"


def test_a_run_that_serves_as_a_dataset_is_only_read(tmp_path):
    first = tmp_path / "first"
    train(first, train__save_ckpt_interval=10)
    (max((first / "checkpoints").glob("0*")) / "replay.safetensors").write_bytes(b"damaged")
    before = contents(first)
    assert train(tmp_path / "second", data__dataset=first, **OFFLINE)["logged_transitions"] > 0
    assert contents(first) == before


def test_a_restart_before_the_first_checkpoint_fills_the_replay_again(tmp_path, monkeypatch):
    def lost_at_first(setup, driver, run=single.run):
        if not driver.restarts:
            Storage(setup, ReplayServer(setup))
            raise RoleLost("replay died.")
        run(setup, driver)

    log()
    monkeypatch.setattr(single, "run", lost_at_first)
    assert len(train(tmp_path / "run", data__dataset="logs-v0", **OFFLINE)["restarts"]) == 1
    assert len(saved(tmp_path / "run", "replay")["reward"]) == 30
