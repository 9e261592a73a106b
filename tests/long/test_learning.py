"""`make learn`: each path reaches a score. `-s` shows the figures, and `-k` picks some."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import pytest
from launching import two_nodes
from support import ROOT, TOYS, arguments, summary

pytestmark = pytest.mark.learning

TOY_BUDGET = {"data.total_transitions": 10_000}
SINGLE_RUNS = {
    "pixels": ({"env.factory": f"{TOYS}:pixel_catch"} | TOY_BUDGET, 0.8),
    "swingup": ({"exp_config": "dmc_state_cpu", "data.total_transitions": 20_000}, 600),
    "acrobot": ({"env.game": "Acrobot-v1"}, -120),
    "dict": ({"env.factory": f"{TOYS}:two_parts"} | TOY_BUDGET, 7.8),
    "masked": ({"env.factory": f"{TOYS}:masked"} | TOY_BUDGET, 7.8),  # an illegal action raises
    **{
        f"reach_{scale}": (
            {"env.factory": f"{TOYS}:reach", "env.kwargs.scale": scale} | TOY_BUDGET,
            0.9 * 24 * scale,
        )
        for scale in (0.01, 1000)
    },
}


def shown(name, folder):
    ended = summary(folder)
    facts = {key: ended[key] for key in ("final_score", "transitions", "wall_seconds")}
    print(name, json.dumps(facts))
    return ended


def alone(folder, values):
    values = values | {"ray.single_process": True, "save_path": folder, "eval.videos": 0}
    command = [sys.executable, ROOT / "main.py", *arguments(values | {"wandb.mode": "disabled"})]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return shown(folder.name, folder)["final_score"]


@pytest.mark.parametrize("name", SINGLE_RUNS)
def test_the_defaults_learn(tmp_path, name):
    values, least = SINGLE_RUNS[name]
    assert alone(tmp_path / name, values) >= least


def over_seeds(folder, preset, seeds):
    def score(seed):
        return alone(folder / f"{preset}_{seed}", {"exp_config": preset, "env.base_seed": seed})

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(score, seeds))


def test_pendulum_over_five_seeds(tmp_path):
    assert fmean(over_seeds(tmp_path, "pendulum", range(5))) >= -200


def test_cartpole_on_nine_of_ten_seeds(tmp_path):
    """The seeds below 20 served to choose the preset."""
    assert sum(score >= 475 for score in over_seeds(tmp_path, "cartpole", range(20, 30))) >= 9


def cartpole(launch, folder, values, **options):
    run = launch(folder, {"exp_config": "cartpole", "save_path": folder} | values, **options)
    assert run.end(900) == 0, run.output
    return shown(folder.name, folder)


LAYOUTS = {
    "spawned_ranks": {"ddp.world_size": 2},
    "actor_ranks": {"ddp.training_size": 2},
    "many_workers": {"actors.data_worker": 3, "actors.batch_worker": 2},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_cartpole_scales_out(tmp_path, launch, layout):
    assert cartpole(launch, tmp_path / layout, LAYOUTS[layout])["final_score"] >= 475


def test_cartpole_on_two_nodes(tmp_path, launch, network):
    with two_nodes(network) as (address, _, environment):
        values = {"ray.address": address}
        ended = cartpole(launch, tmp_path / "two_nodes", values, environment=environment)
    assert ended["final_score"] >= 475
