import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

MAIN = Path(__file__).parents[2] / "main.py"
TINY = [
    *("exp_config=cartpole", "ray.single_process=true", "data.total_transitions=60"),
    *("eval.n_episodes=1", "eval.videos=0", "eval.max_episode_steps=20", "wandb.mode=disabled"),
    *("env.factory=../paying.py:Paying", "save_path=runs"),
]
JOBLIB = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]

# Every policy scores 5 x pay. It breaks late enough to pass the check before the run.
PAYING = """
import os
from pathlib import Path

import gymnasium
import numpy as np


class Paying(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 5, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1):
        self.pay, self.steps = pay, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.steps == 12:
            Path(__file__).with_name(f"{os.getpid()}.playing").touch()
            if self.pay < 0:
                raise RuntimeError("the simulator broke")
        return np.full(1, self.steps % 5, np.float32), self.pay, self.steps % 5 == 0, False, {}
"""


@pytest.fixture
def work(tmp_path):
    (tmp_path / "paying.py").write_text(PAYING)
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def sweep(work):
    started = []

    def start(*arguments):
        process = subprocess.Popen(
            [sys.executable, MAIN, "-m", *TINY, *arguments],
            cwd=work,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def summaries(work, field):
    paths = sorted(work.glob("runs/*/summary.json"))
    return {path.parent.name: json.loads(path.read_text())[field] for path in paths}


def test_a_sweep_of_three_whose_second_job_fails_goes_on(work, sweep):
    process = sweep("env.kwargs.pay=1,-1,3", "wandb.mode=offline")
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 1, output
    assert summaries(work, "status") == {"0": "finished", "1": "failed", "2": "finished"}
    assert summaries(work, "final_score")["2"] == 15
    assert [len(list(work.glob(f"runs/{n}/wandb/offline-run-*"))) for n in range(3)] == [1, 1, 1]
    assert output.index("the simulator broke") < output.index("#2 :")
    assert "1 of 3 jobs failed: #1." in output
    assert [path.name for path in work.iterdir()] == ["runs"]


def test_optuna_maximises_over_joblib_jobs_and_outlives_a_failed_trial(work, sweep):
    process = sweep(
        *JOBLIB,
        *("hydra/sweeper=optuna", "hydra.sweeper.n_trials=3"),
        "hydra.sweeper.sampler.seed=1",  # draws -1, 1 and then, in a second batch, 3
        "hydra.sweeper.params={env.kwargs.pay: 'choice(1,-1,3)'}",
    )
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 1, output
    assert sorted(summaries(work, "status").values()) == ["failed", "finished", "finished"]
    best = yaml.safe_load((work / "runs" / "optimization_results.yaml").read_text())
    assert (best["best_value"], list(best["best_params"].values())) == (15, [3])
    assert [path.name for path in work.iterdir()] == ["runs"]


@pytest.mark.parametrize(
    ("launcher", "at_once", "signal_number"),
    [([], 1, signal.SIGINT), (JOBLIB, 2, signal.SIGTERM)],
    ids=["one by one", "side by side"],
)
def test_a_signal_stops_the_running_jobs_and_starts_no_more(
    work, sweep, launcher, at_once, signal_number
):
    process = sweep(*launcher, "env.base_seed=range(0,4)", "data.total_transitions=1e5")
    deadline = time.monotonic() + 200
    while len(list(work.parent.glob("*.playing"))) < at_once:
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)
    process.send_signal(signal_number)
    output, _ = process.communicate(timeout=100)
    assert process.returncode == 128 + signal_number, output
    assert summaries(work, "status") == {str(n): "interrupted" for n in range(at_once)}
    assert "Traceback" not in output
