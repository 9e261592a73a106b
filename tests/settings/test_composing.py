"""Defaults lists, config groups and interpolation, beside Hydra's own result."""

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from frugalzero.errors import Refused
from frugalzero.settings import recipes
from frugalzero.settings.loading import read_settings
from frugalzero.settings.text import nested

FILES = {
    "mine": "defaults: [base, optimizer: sgd, {optional rl: none}, _self_]\ntag: ${env.game}-a\n",
    "base": "env: {game: Acrobot-v1, kwargs: {size: 3}}\noptimizer: {lr: 0.5}\ntag: base\n",
    "before": "defaults: [_self_, base]\ntag: mine\nrl: {td_steps: '${env.kwargs.size}'}\n",
    "optimizer/sgd": "type: SGD\nmomentum: ${.lr}\n",
    "optimizer/adam": "type: Adam\nlr: 0.25\n",
    "model/value_support/wide": "range: [-9.5, '${optimizer.lr}']\n",
    "experiment/big": "# @package _global_\ndefaults: [override /optimizer: adam]\ntag: big\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("mine", []),
        ("before", []),
        ("before", ["env.kwargs.size=7", "+env.kwargs.rate=${optimizer.lr}"]),
        ("mine", ["optimizer=adam", "env.game=Taxi-v4"]),
        ("mine", ["+experiment=big"]),
        ("mine", ["+model/value_support=wide"]),
        ("base", ["+optimizer=sgd", "tag=${oc.env:NOT_SET_HERE,7}x"]),
    ],
)
def test_the_result_is_hydras(folder, name, overrides):
    with initialize_config_dir(str(folder), version_base="1.3"):
        expected = OmegaConf.to_container(compose(name, overrides), resolve=True)
    for found in (
        read_settings(folder / f"{name}.yaml", overrides),
        read_settings(name, [f"--config-dir={folder}", *overrides]),
    ):
        assert OmegaConf.create(nested(found.values)) == expected


def test_a_file_builds_on_a_preset_and_on_files_in_other_encodings(folder):
    (folder / "experiment/big.yaml").write_text(FILES["experiment/big"], "utf-16", newline="\r\n")
    (folder / "own.yaml").write_text("defaults: [cartpole, optimizer: sgd]\ndata.num_envs: 1e1\n")
    values = read_settings(folder / "own.yaml", ["experiment=big"]).values
    names = ("train.stop_score", "data.num_envs", "optimizer.type", "tag")
    assert [values[name] for name in names] == [500, 10, "Adam", "big"]


@pytest.mark.parametrize(
    ("text", "overrides", "cause"),
    [
        ("defaults: [optimizer: adma]", [], "Could not find 'optimizer/adma'.* adam sgd"),
        ("defaults: [own]", [], "lead back"),
        ("defaults: base", [], "own.yaml: .*defaults"),
        ("defaults: [optimizer: '???']", [], "You must specify 'optimizer'"),
        ("defaults: [optimizer@rl: adam]", [], "own.yaml: rl.type is not a setting"),
        ("tag: a\nrl.td_steps: ${tag}", [], "rl.td_steps=a must be"),
        ("tag: ${env.gmae}", [], "tag=.* cannot be filled in: .*env.gmae"),
        ("rl.td_steps: ${rl.td_steps}", [], "cannot be filled in"),
        ("tag: a", ["--config-dir=nowhere"], "nowhere is not a folder"),
        ("tag: a", ["optimizer=a b("], "own.yaml: "),
    ],
)
def test_faults_are_refused_with_their_place(folder, text, overrides, cause):
    (folder / "own.yaml").write_text(text)
    with pytest.raises(Refused, match=cause):
        read_settings(folder / "own.yaml", overrides)


def test_defaults_can_be_named_and_a_runs_own_record_stays_text(tmp_path):
    assert read_settings(None, ["tag=${env.game}"]).values["tag"] == "CartPole-v1"
    assert read_settings(None, ["tag=${HOME}"]).values["tag"] == "${HOME}"
    assert read_settings(None, [r"tag=\${env.game}"]).values["tag"] == "${env.game}"
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "config.yaml").write_text("tag: ${env.game}")
    assert read_settings(tmp_path / "config.yaml", []).values["tag"] == "${env.game}"


def test_an_algorithm_overrides_what_lies_below_the_place_that_names_it(tmp_path):
    def target(*arguments):
        return read_settings(*arguments).values.get("train.value_target")

    assert target("cartpole", ["algorithm=efficientzero_v2"]) == "max"
    assert target("cartpole", ["algorithm=muzero"]) == "search"
    assert target("cartpole", ["train.value_target=td", "algorithm=muzero"]) == "td"
    (file := tmp_path / "own.yaml").write_text("defaults: [cartpole]\nalgorithm: efficientzero_v1")
    assert target(file, []) == "sarsa"
    assert "mcts.algorithm" not in read_settings(file, ["algorithm=efficientzero_v2"]).values


def test_an_algorithm_may_be_named_deep_within_the_files(folder):
    recipes.option.cache_clear()
    (folder / "inner.yaml").write_text("algorithm: muzero")
    (folder / "theirs.yaml").write_text("agent_name: state_agent")
    (folder / "own.yaml").write_text("defaults: [inner, theirs]")
    values = read_settings(folder / "own.yaml", ["optimizer=adam"]).values
    names = ("mcts.algorithm", "agent_name", "optimizer.type")
    assert [values[name] for name in names] == ["puct", "dmc_state_agent", "Adam"]
