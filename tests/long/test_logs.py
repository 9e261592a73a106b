"""`make learn`: from the logs of `examples/make_logs.py` to scores, and on to ONNX files."""

import json
import re
import shlex
import subprocess
import sys
from statistics import fmean

import minari
import pytest
from cloning import cloned_score
from scoring import over_seeds
from support import ROOT, evaluate, summary

from frugalzero.seeds import seed_for

pytestmark = pytest.mark.learning
SEEDS, EPISODES = range(3), 50
ONLY_THE_END = {"train.eval_n_episode": 0, "eval.n_episodes": EPISODES}


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def logged(task):
    subprocess.run([sys.executable, ROOT / "examples/make_logs.py", task], check=True)
    return minari.load_dataset(f"example/{task}-v0")


def test_twenty_logged_episodes_bring_the_car_up_the_mountain(tmp_path):
    values = {"data.dataset": logged("mountaincar").id, "data.total_transitions": 20_000}
    assert min(over_seeds(tmp_path, values | ONLY_THE_END, SEEDS)) >= -130


@pytest.mark.parametrize("task", ["pendulum", "hopper"])
def test_offline_runs_beat_the_log_and_behaviour_cloning(tmp_path, task):
    """Each clone plays the episodes of its seed's final evaluation."""
    dataset = logged(task)
    values = {"data.dataset": dataset.id, "data.total_transitions": 0}
    scores = over_seeds(tmp_path, values | ONLY_THE_END, SEEDS)
    cloned = [
        cloned_score(dataset, s, [seed_for(s, "evaluate", "final", n) for n in range(EPISODES)])
        for s in SEEDS
    ]
    mean_return = fmean(episode.rewards.sum() for episode in dataset)
    print(task, "log", mean_return, "cloned", cloned)
    assert min(scores) > mean_return
    assert fmean(scores) > fmean(cloned)


EXPORTED = {
    "cartpole": {"exp_config": "cartpole"},
    "pendulum": {"exp_config": "pendulum"},
    "acrobot": {"env.game": "Acrobot-v1"},
}


@pytest.mark.parametrize("task", EXPORTED)
def test_the_exported_policy_keeps_nine_tenths_of_the_searchs_score(tmp_path, task):
    """For a score below 0, that is to lose at most a tenth of its size."""
    over_seeds(tmp_path, EXPORTED[task], SEEDS)
    kept = []
    for seed in SEEDS:
        evaluate(tmp_path / f"seed_{seed}", mode="export", eval__n_episodes=EPISODES)
        facts = json.loads((tmp_path / f"seed_{seed}/export/export.json").read_text())
        search, policy = facts["search_score"], facts["policy_score"]
        print(task, seed, "search", search, "policy", policy, "distilled", facts["distilled"])
        kept.append(policy >= search - 0.1 * abs(search))
    assert all(kept)


@pytest.mark.parametrize("run", sorted((ROOT / "tests/data/runs").iterdir()), ids=lambda p: p.name)
def test_every_released_agent_is_exported(tmp_path, run):
    evaluate(run, mode="export", eval__save_path=tmp_path, eval__n_episodes=0)
    assert (tmp_path / "policy.onnx").stat().st_size


def test_the_manuals_commands_lead_from_a_log_to_an_onnx_file(tmp_path, network):
    """As they stand, and so under Ray."""
    block = re.search("```sh\n(.*?)```", (ROOT / "docs/logs-to-onnx.md").read_text(), re.DOTALL)
    commands = [shlex.split(line) for line in block[1].splitlines() if line.startswith("python ")]
    assert len(commands) == 3
    for _, script, *words in commands:
        command = [*network.prefix, sys.executable, ROOT / script, *words]
        subprocess.run(command, check=True, cwd=tmp_path)
    run = tmp_path / "results/offline"
    assert summary(run)["logged_transitions"] == 50_000
    assert (run / "export/policy.onnx").exists()
    assert json.loads((run / "export/export.json").read_text())["policy_score"] > -300


def test_mode_check_counts_the_updates_that_a_log_earns():
    dataset = logged("pendulum")
    words = ["mode=check", f"data.dataset={dataset.id}", "data.total_transitions=0"]
    said = subprocess.check_output([sys.executable, ROOT / "main.py", *words], text=True)
    assert re.search(r"for 0 transitions and [1-9][\d,]+ updates", said)
