"""The presets and the authors' files on real ALE and MuJoCo, shrunk from the command line."""

from pathlib import Path

import pytest
from authors_files import NAMES, write_file
from support import arguments, rows, same, train, weights

import frugalzero

SHRUNK = {
    "data__total_transitions": 12,
    "data__num_envs": 2,
    "train__start_transitions": 6,
    "train__training_steps": 2,
    "train__offline_training_steps": 1,
    "train__batch_size": 2,
    "eval__n_episodes": 1,
    "eval__max_episode_steps": 2,
    "mcts__num_simulations": 4,
}
PRESETS = (
    "atari",
    "atari_small",
    "atari_cpu",
    "dmc_state",
    "dmc_state_cpu",
    "dmc_image",
    "dmc_image_cpu",
)


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authors")
    return {name: write_file(folder, name) for name in NAMES}


def assert_trained(ended, name):
    assert (ended["status"], ended["transitions"], ended["updates"]) == ("finished", 12, 3)
    assert ended["frames"] == (48 if "atari" in name or name == "dmc_image_cpu" else 24)
    assert rows(ended["folder"], "loss/total")[0]["loss/skipped"] == 0


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_trains(tmp_path, name):
    assert_trained(train(tmp_path, name, **SHRUNK), name)


@pytest.mark.parametrize(
    ("name", "parent"),
    [("atari", "Atari/Asterix"), ("dmc_state", "DMC/hopper_hop"), ("dmc_image", "DMC/hopper_hop")],
)
def test_each_of_the_authors_files_trains(tmp_path, monkeypatch, capsys, theirs, name, parent):
    monkeypatch.chdir(tmp_path)
    values = {"ray.single_process": True, "wandb.mode": "disabled", "eval.videos": 0}
    values |= {"device": "cpu", "train.precision": "float32"}
    values |= {"train.eval_n_episode": 0, "train.eval_interval": 1}
    ended = frugalzero.train(theirs[name], arguments(SHRUNK | values))
    assert_trained(ended, name)
    assert Path(ended["folder"]).parent == tmp_path / "results" / parent
    assert not rows(ended["folder"], "eval/score")
    assert ended["best_score"] == ended["final_score"]
    assert "rl.td_lambda" in capsys.readouterr().out


LONGER = SHRUNK | {
    "env__game": "cartpole_balance",
    "data__total_transitions": 24,
    "train__training_steps": 6,
}


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory, theirs):
    folder = tmp_path_factory.mktemp("unchanged")
    return weights(train(folder, theirs["dmc_state"], **LONGER)["folder"])


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"env__n_skip": 3},
        {"rl__td_steps": 1},
        {"optimizer__lr": 0.01},
        {"priority__use_priority": False},
        {"train__consistency_coeff": 0.1},
        {"data__top_transitions": 8},
        {"mcts__c_visit": 0},
        {"model__init_zero": False},
        {"actors__data_worker": 2},
    ],
    ids=lambda change: next(iter(change), "nothing"),
)
def test_a_key_of_each_group_changes_the_run(tmp_path, theirs, unchanged, change):
    train(tmp_path, theirs["dmc_state"], **LONGER | change)
    assert same(weights(tmp_path), unchanged) == (not change)


@pytest.mark.parametrize("change", [{"augmentation": ["shift"]}, {"model__num_channels": 4}])
def test_pixel_keys_change_the_run(tmp_path, theirs, change):
    atari = theirs["atari"]
    small = SHRUNK | {"env__obs_shape": [3, 32, 32], "model__num_channels": 8}
    small |= {"model__projection_layers": [16, 16], "model__projection_head_layers": [8, 16]}
    first, second = (
        train(tmp_path / str(n), atari, **small | c) for n, c in enumerate(({}, change))
    )
    assert not same(weights(first["folder"]), weights(second["folder"]))
