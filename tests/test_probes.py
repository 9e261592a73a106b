import pytest

from probes import scoring
from probes.catalogue import PROBES
from probes.running import result

OURS = [name for name, probe in PROBES.items() if probe.module == "tasks"]
# By arithmetic, and for the inventory by dynamic programming over its 100 steps.
OPTIMA = {"rare_loss": 0, "rare_win": 0.55, "bridge": 0.5, "ladder": 32.8, "effort": 45}
OPTIMA |= {"picture_and_key": 10, "room_grid": 1, "room_image": 1, "dock": 1, "recall": 1}
OPTIMA |= {"inventory": -438.2, "inventory_box": -438.2, "puck": 142.2}


@pytest.mark.parametrize("name", OURS)
def test_a_probes_best_actions_earn_its_optimum(name):
    chance, optimum = scoring.chance_and_optimum(PROBES[name])
    assert optimum == pytest.approx(OPTIMA.get(name, 20), rel=0.01)
    assert chance < optimum - 0.15 * abs(optimum)


def test_a_finished_probe_is_kept_for_its_own_settings(tmp_path):
    short = ["data.total_transitions=40", "train.batch_size=8"]
    first = result("bridge", 0, short, tmp_path)
    assert result("bridge", 0, short, tmp_path) == first
    assert result("bridge", 0, [*short, "rl.curiosity=0"], tmp_path) != first
    assert len(list(tmp_path.iterdir())) == 2
