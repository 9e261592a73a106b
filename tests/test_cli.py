import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from launching import small
from support import arguments, same, train, weights

import frugalzero

MAIN = Path(__file__).parents[1] / "main.py"


def run(folder, *arguments, python=()):
    command = [sys.executable, *python, MAIN, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_help_shows_how_to_start_and_imports_nothing_heavy(tmp_path):
    result = run(tmp_path, "--help", python=["-X", "importtime"])
    assert result.returncode == 0
    assert "python main.py exp_config=cartpole" in result.stdout
    assert "pendulum" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"yaml", "torch", "ray", "wandb", "hydra"} == {"yaml"}


def test_version_is_the_installed_one(tmp_path):
    assert run(tmp_path, "--version").stdout == f"frugalzero {metadata.version('frugalzero')}\n"


def test_cfg_prints_the_combined_settings(tmp_path):
    result = run(tmp_path, "exp_config=atari", "--cfg", "job", "env.game=Alien")
    env = yaml.safe_load(result.stdout)["env"]
    assert (env["game"], env["n_skip"], env["base_seed"]) == ("Alien", 4, 0)


@pytest.mark.parametrize("preset", ["pendulum", "cartpole"])
def test_what_cfg_prints_is_what_the_run_uses(tmp_path, preset, capsys):
    given = small(tmp_path / "run", data__total_transitions=24)
    shown = run(tmp_path, f"exp_config={preset}", *arguments(given), "--cfg", "job").stdout
    assert ": auto" not in shown and list(tmp_path.iterdir()) == []
    (tmp_path / "saved.yaml").write_text(shown)
    alone = ["ray.single_process=true"]
    frugalzero.train(preset, [*arguments(given), *alone])
    frugalzero.train(tmp_path / "saved.yaml", [f"save_path={tmp_path / 'again'}", *alone])
    assert same(weights(tmp_path / "run"), weights(tmp_path / "again"))
    recipe = yaml.safe_load(shown)["recipe"]
    assert f"Recipe: {recipe}\n" in capsys.readouterr().out
    assert recipe == {"pendulum": "continuous", "cartpole": "discrete"}[preset]


def test_cfg_leaves_open_what_a_missing_environment_would_decide(tmp_path):
    shown = run(tmp_path, "env.game=Missing-v0", "--cfg", "job").stdout
    assert "Missing-v0 is not known" in shown.splitlines()[0]
    assert yaml.safe_load(shown)["train"]["entropy_coeff"] == "auto"


def test_hydras_flags_find_a_file_and_show_it_as_written_or_resolved(tmp_path):
    (tmp_path / "conf/optimizer").mkdir(parents=True)
    (tmp_path / "conf/optimizer/slow.yaml").write_text("lr: 1e-4")
    (tmp_path / "conf/mine.yaml").write_text("defaults: [pendulum]\ntag: lr${optimizer.lr}")
    words = "--config-dir", "conf", "-cn", "mine", "+optimizer=slow", "--cfg", "job"
    written, resolved = (
        yaml.safe_load(run(tmp_path, *words, *x).stdout) for x in ([], ["--resolve"])
    )
    assert (written["tag"], resolved["tag"]) == ("lr${optimizer.lr}", "lr0.0001")
    assert resolved["env"]["game"] == "Pendulum-v1"


def test_tab_completes_keys_and_presets_in_bash():
    script = """eval "$(python main.py -sc install=bash)"
    for words in "exp_config=a/é.yaml train.bat" "-m exp_config=pen"; do
        COMP_LINE="python main.py $words" COMP_CWORD=3
        hydra_bash_completion; echo "${COMPREPLY[@]}"
    done"""
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    said = subprocess.check_output(["bash", "-c", script], cwd=MAIN.parent, env=os.environ | path)
    assert said.split() == [b"train.batch_size=", b"exp_config=pendulum"]


def test_settings_may_be_spelt_as_the_wandb_agent_spells_them(tmp_path):
    given = ["--env.base_seed=3", "--model.val_net_shape=[8, 4]", "--optimizer={'lr': 1e-05}"]
    result = run(tmp_path, *given, "--data.sync=True", "--train.stop_score=None", "--cfg=job")
    shown = yaml.safe_load(result.stdout)
    assert (shown["env"]["base_seed"], shown["model"]["val_net_shape"]) == (3, [8, 4])
    assert (shown["optimizer"]["lr"], shown["data"]["sync"]) == (1e-5, True)
    assert shown["train"]["stop_score"] is None


def test_a_system_without_fcntl_is_told_to_use_wsl(tmp_path):
    windows = "import sys; sys.modules['fcntl'] = None; from frugalzero.cli import main; main()"
    command = [sys.executable, "-c", windows, "exp_config=cartpole"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "Use WSL" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train.batchsize=4"], "Did you mean train.batch_size?"),
        (["env.base_seed=0,1"], "add -m"),
        (["-m", "env.base_seed=0,1", "train.batchsize=4,8"], "Did you mean train.batch_size?"),
        (["-m", "+hydra.sweeper.params.optimizer.lrr='0.1,0.2'"], "Did you mean optimizer.lr?"),
        (["-m", "hydra/launcher=joblb"], "joblib"),
        (["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trial=2"], "n_trial"),
    ],
)
def test_a_mistake_exits_with_2_in_a_line_and_leaves_nothing(tmp_path, arguments, message):
    result = run(tmp_path, *arguments)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert message in line
    assert list(tmp_path.iterdir()) == []


def test_a_run_takes_what_hydra_would_reject_and_writes_only_its_folder(tmp_path):
    folder = tmp_path / "essai (é), lr=1"
    result = run(
        tmp_path,
        *("exp_config=cartpole", "ray.single_process=true", "data.total_transitions=60"),
        *("eval.n_episodes=1", "eval.videos=0", "eval.max_episode_steps=20", "wandb.mode=disabled"),
        *(f"save_path={folder.name}", "tag=${007", "env.kwargs.sutton_barto_reward=yes"),
    )
    assert result.returncode == 0, result.stderr
    assert list(tmp_path.iterdir()) == [folder]
    assert json.loads((folder / "summary.json").read_text())["status"] == "finished"
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert (config["tag"], config["env"]["kwargs"]) == ("${007", {"sutton_barto_reward": True})


@pytest.mark.parametrize("gone", ["closed", "reader left"])
def test_a_run_and_an_evaluation_outlive_their_standard_output(tmp_path, gone):
    reader, writer = os.pipe()
    os.close(reader)
    training = small(tmp_path, ray__single_process=True, data__total_transitions=20)
    values = training if gone == "closed" else {"mode": "eval", "eval.model_path": tmp_path}
    if gone != "closed":
        train(tmp_path, data__total_transitions=20)
    ended = subprocess.run(
        [sys.executable, MAIN, *arguments(values)],
        stdout=writer,
        stderr=subprocess.PIPE,
        preexec_fn=(lambda: os.close(1)) if gone == "closed" else None,
    )
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert (tmp_path / ("summary.json" if gone == "closed" else "eval/eval.json")).exists()
