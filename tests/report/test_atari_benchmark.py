import numpy as np
import pytest

from frugalzero.report.atari import Aggregate, benchmark, published_on
from frugalzero.report.groups import by_game
from frugalzero.report.reference import atari_baselines
from frugalzero.report.runs import find_runs


def benchmark_in(folder):
    return benchmark(by_game(find_runs(folder)[0]))


def test_atari_is_normalised_and_aggregated_across_each_games_own_settings(tmp_path, write_run):
    write_run("a", 12.1, env={"env": "Atari", "game": "Boxing"}, mcts={"num_top_actions": 8})
    write_run("b", 227.8, env={"env": "Atari", "game": "ALE/Alien-v5"}, mcts={"num_top_actions": 4})
    write_run("c", 5.8 + 5 * 1713.7, env={"env": "Atari", "game": "AmidarNoFrameskip-v4"})
    write_run("no-baseline", env={"env": "Atari", "game": "Tetris"})
    (total,) = benchmark_in(tmp_path).experiments
    assert total.games == 3
    assert (total.final["mean"].value, total.final["median"].value) == pytest.approx((2, 1))


def test_atari_experiments_are_aggregated_apart(tmp_path, write_run):
    for game in ("Boxing", "Alien"):
        for tag in "ab":
            write_run(game + tag, env={"env": "Atari", "game": game}, tag=tag)
    totals = benchmark_in(tmp_path).experiments
    assert [(total.label, total.games) for total in totals] == [("tag=a", 2), ("tag=b", 2)]


def test_published_agents_count_on_the_games_that_were_played_to_the_end(tmp_path, write_run):
    write_run("a", 0, env={"env": "Atari", "game": "ALE/Boxing-v5"})
    write_run("b", status="failed", env={"env": "Atari", "game": "Alien"})
    atari = benchmark_in(tmp_path)
    assert [list(agent.scores) for agent in atari.experiments + atari.published] == [["Boxing"]] * 8


def test_all_games_give_the_averages_that_the_papers_state():
    agents = {agent.label: agent.final for agent in published_on(list(atari_baselines()))}
    for name, stated in {"IRIS": (1.05, 0.29), "MuZero": (0.56, 0.23), "SPR": (0.62, 0.4)}.items():
        found = agents[name]["mean"].value, agents[name]["median"].value
        assert found == pytest.approx(stated, abs=0.01)


def test_games_weigh_the_same_in_a_profile():
    agent = Aggregate("", {"Boxing": [0.1, 24.1], "Pong": [14.6]})
    assert agent.profile(np.array([-1, 0.5, 1.5, 3])).tolist() == [1, 0.75, 0.25, 0]
