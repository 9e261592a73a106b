"""`make learn`: the examples of `examples/parts` and the baselines learn, and parts scale out."""

import shutil
import signal

import pytest
from launching import small, two_nodes
from scoring import alone, over_seeds
from support import ROOT, rows, summary
from wandb_files import read_wandb_runs

pytestmark = pytest.mark.learning
EXAMPLES = {
    "encoder": "encoder.py:Fourier",
    "network": "network.py:Recurrent",
    "loss": "loss.py:InverseModel",
    "planner": "planner.py:Lookahead",
    "value_target": "value_target.py:LambdaReturn",
    "optimizer": "optimizer.py:rmsprop",
}


@pytest.mark.parametrize(("part", "name"), [*EXAMPLES.items(), ("network", "twin_value.py:Twins")])
def test_each_example_learns_the_pendulum(tmp_path, part, name):
    values = {f"{part}.factory": f"{ROOT}/examples/parts/{name}"}
    assert alone(tmp_path / part, values | {"exp_config": "pendulum"}) > -300


@pytest.mark.parametrize("algorithm", ["muzero", "efficientzero_v1"])
def test_each_baseline_solves_cartpole_on_three_seeds(tmp_path, algorithm):
    values = {"exp_config": "cartpole", "algorithm": algorithm}
    assert min(over_seeds(tmp_path, values, range(3))) >= 475


def test_all_parts_work_on_two_ranks_and_nodes_and_resume_there(tmp_path, launch, network):
    code, folder, scores = tmp_path / "code", tmp_path / "run", tmp_path / "scores.csv"
    shutil.copytree(ROOT / "examples/parts", code)
    parts = {f"{part}.factory": f"{code}/{name}" for part, name in EXAMPLES.items()}
    parts |= {"callback.factory": f"{code}/callback.py:Scores", "callback.kwargs.path": scores}
    with two_nodes(network) as (address, _, environment):
        values = small(folder, ray__address=address, ddp__training_size=2, wandb__mode="offline")
        values |= parts | {"data.total_transitions": 2000}
        run = launch(folder, values, environment=environment)
        run.until(run.updates)
        run.process.send_signal(signal.SIGINT)
        assert run.end() == 130, run.output
        earlier = run.roles()["storage"]
        run = launch(folder, {"resume": folder}, environment=environment)
        run.until(lambda: run.roles().get("storage", earlier) != earlier)
        shutil.rmtree(code)  # as it is on another machine
        assert run.end() == 0, run.output
    assert summary(folder)["updates"] == rows(folder, "loss/inverse")[-1]["updates"] == 500
    assert scores.read_text().splitlines()[-1].startswith("final,2000,")
    assert "loss/inverse" in str(read_wandb_runs(folder))
