import re
from pathlib import Path

import pytest

from frugalzero.errors import Refused
from frugalzero.settings.files import presets
from frugalzero.settings.loading import read_settings


def test_the_command_line_wins_over_the_file():
    given = read_settings("cartpole", ["data.total_transitions=5", "data.total_transitions=500"])
    assert given.file["data.total_transitions"] == 10_000
    assert given.values["data.total_transitions"] == 500
    assert given.values["env.game"] == "CartPole-v1"


def test_exp_config_among_the_overrides_wins():
    assert read_settings("cartpole", ["exp_config=pendulum"]).values["env.game"] == "Pendulum-v1"


@pytest.mark.parametrize("name", presets())
def test_every_preset_is_valid(name):
    assert "env.game" in read_settings(name, []).file


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("data.total_transitions", "3e4", 30_000),
        ("data.total_transitions", "30_000", 30_000),
        ("env.base_seed", "010", 10),
        ("env.base_seed", "9007199254740993", 2**53 + 1),
        ("optimizer.lr", "1", 1.0),
        ("optimizer.lr", "'3e-4'", 3e-4),
        ("optimizer.type", "adam", "Adam"),
        ("optimizer.lr_decay_type", "None", "none"),
        ("train.stop_score", "-200", -200.0),
        ("train.stop_score", "None", None),
        ("train.load_model_path", "''", None),
        ("train.load_model_path", "'null'", "null"),
        ("train.compile", "auto", "auto"),
        ("env.gray_scale", "yes", True),
        ("env.gray_scale", "False", False),
        ("env.obs_shape", "10", (10,)),
        ("env.obs_shape", "[3,96,96]", (3, 96, 96)),
        ("model.value_support.range", "[-1, 1e2]", (-1.0, 100.0)),
        ("augmentation", "[]", ()),
        ("agent_name", "state_agent", "dmc_state_agent"),
        ("tag", "007", "007"),
        ("tag", "1.10", "1.10"),
        ("tag", "no", "no"),
        ("save_path", "résultats (2)/lr=1,b", "résultats (2)/lr=1,b"),
        ("save_path", "~/runs", str(Path.home() / "runs")),
        ("env.game", "my_module:MyEnv-v0", "my_module:MyEnv-v0"),
        ("env.kwargs", "{n: 5, at: [1, 2.5], s: '5'}", {"n": 5, "at": [1, 2.5], "s": "5"}),
    ],
)
def test_a_value_means_the_same_in_a_file_and_on_the_command_line(tmp_path, name, text, value):
    path = tmp_path / "exp.yaml"
    path.write_text(f"{name}: {text}\n", encoding="utf-8")
    given = read_settings(path, [f"{name}={text}"])
    assert repr(given.file) == repr(given.command_line) == repr({name: value})


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.batchsize=4", "train.batchsize is not a setting. Did you mean train.batch_size?"),
        ("batch_size=4", "Did you mean train.batch_size?"),
        ("exp_confg=cartpole", "Did you mean exp_config?"),
        ("exp_config=cartpol", "Did you mean cartpole?"),
        ("exp_config=.", "is a folder"),
        ("exp_config=" + "x" * 5000, "neither a preset nor a file"),
        ("cartpole", "Did you mean exp_config=cartpole?"),
        ("env=Atari", "env is a group. Set its keys, such as env.env."),
        ("optimizer.type=Adamm", "one of SGD, Adam, AdamW, SOAP, or auto. Did you mean Adam?"),
        ("augmentation=[shfit]", "Did you mean shift?"),
        (
            "train.batch_size=0",
            "train.batch_size=0 must be a whole number (at least 1, at most 1,000,000), or auto.",
        ),
        ("train.batch_size=2.5", "must be a whole number"),
        ("train.batch_size=true", "must be a whole number"),
        ("data.num_envs=auto", "must be a whole number"),
        ("train.batch_size=null", "must be a whole number"),
        ("train.batch_size=1e400", "too large"),
        ("optimizer.lr=0", "above 0"),
        ("optimizer.lr=nan", "must be a number"),
        ("optimizer.lr=0,001", "must be a number"),
        ("train.stop_score=.inf", "must be a number"),
        ("rl.discount=1.5", "at most 1"),
        ("env.gray_scale=maybe", "true or false"),
        ("env.game=", "must be text"),
        ("env.obs_shape=[3,0,96]", "at least 1"),
        ("env.obs_shape=[3,96", "env.obs_shape=[3,96: not valid YAML"),
        ("model.value_support.range=[1,2,3]", "a list of 2"),
        ("env.kwargs=5", "env.kwargs is a group"),
        ("env.kwargs.size=.nan", "must be finite"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_override_is_refused_with_its_fix(override, message):
    with pytest.raises(Refused, match=re.escape(message)) as refusal:
        read_settings(None, [override])
    assert len(str(refusal.value).splitlines()) <= 2


def test_a_plus_is_tolerated():
    assert read_settings(None, ["+tag=a", "++threads=2"]).values == {"tag": "a", "threads": 2}


def test_kwargs_combine_entry_by_entry(tmp_path):
    path = tmp_path / "exp.yaml"
    path.write_text("env:\n  kwargs:\n    size: 3\n    since: 2024-01-02\n")
    overrides = ["env.kwargs={wind:no,name:'a,b:c'}", "env.kwargs.size=5", "env.kwargs.map.id=None"]
    assert read_settings(path, overrides).values == {
        "env.kwargs": {
            "size": 5,
            "since": "2024-01-02",
            "wind": False,
            "name": "a,b:c",
            "map": {"id": None},
        }
    }
