"""Whole runs in a single process."""

import json
import re
import socket

import numpy as np
import pytest
import yaml
from support import ROOT, TOYS, rows, same, saved, summary, train, weights
from wandb_files import read_wandb_runs

import frugalzero
from frugalzero.errors import Refused, RunFailed
from frugalzero.host import hardware

COUNTING = {"env__factory": f"{TOYS}:counting"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "a run's [folder]"
    changes = {"data__total_transitions": 203, "train__offline_ratio": 0.1, "tag": "first"}
    changes |= {"train__eval_interval": 20, "eval__videos": 1, "eval__max_episode_steps": 30}
    return folder, train(folder, wandb__mode="offline", **changes)


def test_a_run_makes_exactly_its_budget_and_fills_its_folder(run):
    folder, returned = run
    assert returned == summary(folder)
    counters = [returned[name] for name in ("status", "transitions", "frames", "updates")]
    assert counters == ["finished", 203, 203, 55]
    assert [row["updates"] for row in rows(folder, "eval/score")] == [20, 40]
    assert [row["updates"] for row in rows(folder, "loss/total")] == [10, 20, 30, 40, 50, 55]
    assert all({"transitions", "frames", "wall_seconds"} <= row.keys() for row in rows(folder))
    assert all(row["train/return"] == row["train/length"] for row in rows(folder, "train/return"))
    (final,) = rows(folder, "final/score")
    assert returned["final_score"] == np.mean(final["final/scores"])
    scores = [row["eval/score"] for row in rows(folder, "eval/score")]
    assert returned["best_score"] == max(*scores, returned["final_score"])
    assert (folder / "recordings/final/episode_0.mp4").stat().st_size > 1000
    roles = json.loads((folder / "logs/roles.json").read_text())
    assert {"trainer_0", "data_0", "replay"} <= {each["role"] for each in roles}
    closing = (folder / "logs/driver.log").read_text()
    assert re.search(r"Final score .*Busy: .*pace was set by .*mode=eval.*resume=", closing, re.S)


def test_wandb_holds_the_numbers_of_the_metrics_file(run):
    folder, returned = run
    (logged,) = read_wandb_runs(folder)
    assert (logged.name, logged.exit_code) == ("CartPole-v1-first", 0)
    assert logged.config["data"]["total_transitions"] == 203
    assert logged.summary["final_score"] == returned["final_score"]
    for row, entry in zip(rows(folder), logged.history, strict=True):
        assert {name: entry[name] for name in row} == row
    assert "final/episode_0" in logged.history[-1]
    sections = {name.partition("/")[0] for row in rows(folder) for name in row if "/" in name}
    assert sections >= {
        "train",
        "eval",
        "loss",
        "error",
        "policy",
        "search",
        "targets",
        "rate",
        "wait",
    }


def test_the_stored_settings_repeat_the_run_bit_for_bit(run, tmp_path, monkeypatch):
    folder, _ = run
    monkeypatch.chdir(tmp_path)
    assert yaml.safe_load((folder / "config.yaml").read_text())["save_path"] is None
    again = frugalzero.train(folder / "config.yaml", ["wandb.mode=disabled", "eval.videos=0"])
    other = frugalzero.train(folder / "config.yaml", ["wandb.mode=disabled", "env.base_seed=1"])
    assert again["folder"].startswith(str(tmp_path / "results/Gym/CartPole-v1"))
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    assert same(weights(again["folder"]), weights(folder))
    assert not same(weights(other["folder"]), weights(folder))


def test_a_folder_that_holds_a_run_is_refused(run):
    with pytest.raises(Refused, match="already holds a run"):
        train(run[0])


def test_a_new_run_starts_from_an_agent(run, tmp_path):
    train(tmp_path / "on", train__load_model_path=run[0], train__training_steps=0, env__base_seed=5)
    assert same(weights(tmp_path / "on"), weights(run[0]))
    train(tmp_path / "wide", train__training_steps=0, model__hidden_shape=24, model__dyn_shape=40)
    inherit = {"model__hidden_shape": "auto", "model__dyn_shape": "auto"}
    train(tmp_path / "too", train__load_model_path=tmp_path / "wide", **inherit)
    assert frugalzero.load_agent(tmp_path / "too").config.model.dyn_shape == 40
    with pytest.raises(Refused, match=r"load_model_path: model\.hidden_shape=32"):
        train(tmp_path / "off", train__load_model_path=run[0], model__hidden_shape=32)


def test_the_snapshot_that_reaches_the_stop_score_becomes_the_agent(tmp_path):
    ended = train(tmp_path, train__stop_score=55, train__eval_interval=12, **COUNTING)
    assert (ended["status"], ended["updates"], ended["final_score"]) == ("finished", 12, 55)
    assert ended["transitions"] < 120
    assert same(weights(tmp_path), weights(tmp_path, "best"))


def test_an_endless_episode_is_learned_from_and_evaluation_is_cut_off(tmp_path, capsys):
    endless = {"env__kwargs": {"length": None}, "eval__n_episodes": 35, "eval__videos": 1}
    ended = train(tmp_path, eval__max_episode_steps=4, **endless | COUNTING)
    assert ended["updates"] == 30
    assert rows(tmp_path, "final/score")[0]["final/scores"] == [10] * 35
    out = capsys.readouterr().out
    assert out.count("No recording") == 1
    assert re.search(r"Final score .* 35 of the episodes .* eval\.max_episode_steps=4\.", out)
    assert ended["cut_off"] == 35


def test_evaluation_is_unclipped_and_takes_each_episode_to_its_end(tmp_path):
    train(tmp_path / "clipped", env__clip_reward=True, **COUNTING)
    assert summary(tmp_path / "clipped")["final_score"] == 55
    assert set(saved(tmp_path / "clipped", "replay")["reward"]) == {1}


@pytest.mark.parametrize("where", ["info", "observation", "method"])
def test_no_illegal_action_is_played_or_weighted(tmp_path, where):
    train(tmp_path, env__factory=f"{TOYS}:masked", env__kwargs={"where": where})  # it would raise
    table = saved(tmp_path, "replay")
    assert table["target_update"].min() > 0  # all have been reanalyzed
    assert (table["legal"].sum(1) == 3).all()
    assert not table["target_policy"][~table["legal"]].any()


@pytest.mark.parametrize(
    ("fault", "message"),
    [("nan_at", r"data_0 failed: .*counting.*step"), ("raise_at", "(?s)data_0 failed:\nTraceback")],
)
def test_a_broken_environment_ends_the_run_with_its_work_saved(tmp_path, fault, message):
    with pytest.raises(RunFailed, match=message) as caught:
        train(tmp_path, env__kwargs={fault: 25}, **COUNTING)
    assert f"resume={tmp_path}" in str(caught.value)
    assert summary(tmp_path)["status"] == "failed"
    assert saved(tmp_path, "trainer")["updates"] == summary(tmp_path)["updates"] > 0
    assert all(np.isfinite(array).all() for array in saved(tmp_path, "storage").values())


def test_a_diverging_run_fails_before_it_saves_anything_that_is_not_finite(tmp_path):
    wild = {"optimizer__type": "SGD", "optimizer__lr": 1e30, "model__init_zero": False}
    with pytest.raises(RunFailed, match=r"not finite.*optimizer\.lr"):
        train(tmp_path, train__save_ckpt_interval=1, **wild)
    for part in ("trainer", "replay"):
        assert all(np.isfinite(array).all() for array in saved(tmp_path, part).values())


def test_a_range_that_clamps_is_named(tmp_path, capsys):
    train(tmp_path, model__value_support__range=[-3, 3], **COUNTING)
    assert capsys.readouterr().out.count("model.value_support.range ([-3.0, 3.0])") == 1


def test_a_cluster_that_does_not_answer_is_refused(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Refused, match=r"ray\.address=.* does not answer"):
            train(tmp_path / "run", ray__single_process=False, ray__address=address)
    assert not (tmp_path / "run").exists()


def test_a_run_that_cannot_fit_in_memory_says_so_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "memory", lambda: 2 * 10**9)
    with pytest.raises(Refused, match=r"replay needs 2\.8 GB.*data\.storage=disk"):
        train(tmp_path / "run", "atari", data__total_transitions=100_000)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "changes",
    [
        {"env__factory": f"{TOYS}:two_parts", "data__storage": "disk"},
        {"env__factory": f"{TOYS}:pixel_catch", "data__save_video": True},
        {"env__factory": f"{ROOT}/examples/treasure.py:make"},
        {"env__game": "Pendulum-v1", "train__value_target": "max", "mcts__waves": False},
        {"env__game": "FrozenLake-v1", "train__value_target": "search", "env__n_stack": 2},
    ],
    ids=["dict", "pixels", "example", "continuous", "discrete observations"],
)
def test_the_network_follows_from_the_spaces(tmp_path, changes):
    assert train(tmp_path, data__total_transitions=60, **changes)["updates"] == 15
    assert not any(row["loss/skipped"] for row in rows(tmp_path, "loss/total"))
    assert bool(list(tmp_path.glob("recordings/training/*.mp4"))) == ("data__save_video" in changes)
