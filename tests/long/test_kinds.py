"""`make learn`: a memory on popgym's tasks, and games against players that know the rules."""

import boards
import pytest
from scoring import alone

import frugalzero

pytestmark = pytest.mark.learning


@pytest.mark.parametrize("task", ["PositionOnlyCartPoleEasy", "RepeatPreviousEasy"])
def test_a_memory_solves_popgyms_easy_tasks(tmp_path, task):
    pytest.importorskip("popgym")
    values = {"env.game": f"popgym:popgym-{task}-v0", "model.memory": True}
    assert alone(tmp_path / task, values) >= 0.9


def test_tictactoe_never_loses_to_a_perfect_player(tmp_path):
    alone(tmp_path / "run", {"env.game": "tictactoe_v3"})
    agent = frugalzero.load_agent(tmp_path / "run")
    assert boards.results("tictactoe_v3", agent, boards.perfect, 1000) == (0, 1000, 0)


def test_connect_four_holds_its_own_against_a_player_that_takes_wins_and_blocks_losses(tmp_path):
    alone(tmp_path / "run", {"exp_config": "connect_four"})
    agent = frugalzero.load_agent(tmp_path / "run")
    assert boards.results("connect_four_v3", agent, boards.takes_wins_and_blocks, 200)[0] >= 80
