"""The presets and the authors' files on real ALE and MuJoCo, shrunk from the command line."""

import pytest
from support import ROOT, rows, same, train, weights

AUTHORS = ROOT / "tests/data/authors"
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
OWN_FILES = sorted(AUTHORS.glob("*.yaml"))


@pytest.mark.parametrize(
    "experiment",
    ["atari", "atari_cpu", "dmc_state", "dmc_state_cpu", "dmc_image", *OWN_FILES],
    ids=lambda each: getattr(each, "name", each),
)
def test_each_family_trains(tmp_path, experiment, capsys):
    ended = train(tmp_path, experiment, **SHRUNK)
    assert (ended["status"], ended["transitions"], ended["updates"]) == ("finished", 12, 3)
    assert ended["frames"] == (48 if "atari" in str(experiment) else 24)
    assert rows(tmp_path, "loss/total")[0]["loss/skipped"] == 0
    assert ("rl.td_lambda" in capsys.readouterr().out) == (experiment in OWN_FILES)


STATE = next(path for path in OWN_FILES if "state" in path.name)
LONGER = SHRUNK | {
    "env__game": "cartpole_balance",
    "data__total_transitions": 24,
    "train__training_steps": 6,
}


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    return weights(train(tmp_path_factory.mktemp("unchanged"), STATE, **LONGER)["folder"])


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
def test_a_key_of_each_group_changes_the_run(tmp_path, unchanged, change):
    train(tmp_path, STATE, **LONGER | change)
    assert same(weights(tmp_path), unchanged) == (not change)


@pytest.mark.parametrize("change", [{"augmentation": ["shift"]}, {"model__num_channels": 4}])
def test_pixel_keys_change_the_run(tmp_path, change):
    atari = next(path for path in OWN_FILES if "atari" in path.name)
    small = SHRUNK | {"env__obs_shape": [3, 32, 32], "model__num_channels": 8}
    small |= {"model__projection_layers": [16, 16], "model__projection_head_layers": [8, 16]}
    first, second = (
        train(tmp_path / str(n), atari, **small | c) for n, c in enumerate(({}, change))
    )
    assert not same(weights(first["folder"]), weights(second["folder"]))
