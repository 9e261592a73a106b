"""`make learn`: each path reaches a score. `-s` shows the figures, and `-k` picks some."""

from statistics import fmean

import pytest
from launching import two_nodes
from scoring import alone, over_seeds, shown
from support import TOYS

pytestmark = pytest.mark.learning

TOY_BUDGET = {"data.total_transitions": 10_000}
SINGLE_RUNS = {
    "pixels": ({"env.factory": f"{TOYS}:pixel_catch"} | TOY_BUDGET, 0.8),
    "swingup": ({"exp_config": "dmc_state_cpu", "data.total_transitions": 20_000}, 600),
    "acrobot": ({"env.game": "Acrobot-v1"}, -120),
    "dict": ({"env.factory": f"{TOYS}:two_parts"} | TOY_BUDGET, 7.8),
    "masked": ({"env.factory": f"{TOYS}:masked"} | TOY_BUDGET, 7.8),  # an illegal action raises
    "goal": ({"env.factory": f"{TOYS}:arrive", "eval.n_episodes": 50} | TOY_BUDGET, 0.9),
    "table": ({"env.factory": f"{TOYS}:table", "data.total_transitions": 3000}, 19),
    **{
        f"reach_{scale}": (
            {"env.factory": f"{TOYS}:reach", "env.kwargs.scale": scale} | TOY_BUDGET,
            0.9 * 24 * scale,
        )
        for scale in (0.01, 1000)
    },
}
# The paper's recipe but for widths, frame size, batch and budget. The rate falls where it would:
# at the end of collection, before the offline updates.
NARROW = {
    "env.env": "Gym",
    "model.num_channels": 16,
    "model.lstm_hidden_size": 64,
    "model.projection_layers": [128, 128],
    "model.projection_head_layers": [64, 128],
    "train.batch_size": 32,
    "data.total_transitions": 5000,
    "optimizer.lr_decay_steps": 5000,
    "train.precision": "float32",
    "threads": 1,
    "eval.n_episodes": 100,
}
PIXEL_TOYS = {
    "atari_agent": ({"env.factory": f"{TOYS}:pixel_catch", "env.obs_shape": [1, 28, 28]}, 1),
    "dmc_image_agent": (
        {"env.factory": f"{TOYS}:pixel_reach", "env.obs_shape": [3, 32, 32]},
        24.56,
    ),
}


@pytest.mark.parametrize("name", SINGLE_RUNS)
def test_the_defaults_learn(tmp_path, name):
    values, least = SINGLE_RUNS[name]
    assert alone(tmp_path / name, values) >= least


@pytest.mark.parametrize("family", PIXEL_TOYS)
def test_the_papers_pixel_agents_reach_nine_tenths_of_the_best_on_three_seeds(tmp_path, family):
    toy, best = PIXEL_TOYS[family]
    values = NARROW | toy | {"agent_name": family}
    assert min(over_seeds(tmp_path, values, range(3))) >= 0.9 * best


def test_pendulum_over_five_seeds(tmp_path):
    assert fmean(over_seeds(tmp_path, {"exp_config": "pendulum"}, range(5))) >= -200


def test_cartpole_on_nine_of_ten_seeds(tmp_path):
    """The seeds below 20 served to choose the preset."""
    assert (
        sum(
            score >= 475
            for score in over_seeds(tmp_path, {"exp_config": "cartpole"}, range(20, 30))
        )
        >= 9
    )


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
