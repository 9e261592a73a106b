from frugalzero.report.groups import by_game
from frugalzero.report.runs import find_runs


def games_in(folder):
    return by_game(find_runs(folder)[0])


def sizes(game):
    return {group.label: len(group.runs) for group in game.groups}


def test_only_settings_that_differ_name_and_separate_groups(tmp_path, write_run):
    write_run("a", optimizer={"lr": 0.1, "type": "SGD"}, env={"import_path": "/a"}, save_path="a")
    write_run("b", optimizer={"lr": 0.1, "type": "SGD"}, env={"import_path": "/b"}, save_path="b")
    write_run("c", optimizer={"lr": 0.2, "type": "SGD"}, env={"base_seed": 1})
    write_run("d", env={"game": "Acrobot-v1"})
    acrobot, cartpole = games_in(tmp_path)
    assert sizes(cartpole) == {"optimizer.lr=0.1": 2, "optimizer.lr=0.2": 1}
    assert sizes(acrobot) == {"run": 1}


def test_a_key_that_an_older_run_lacks_counts_as_what_that_run_did(tmp_path, write_run):
    write_run("old", fused=True)
    write_run("same", rl={"curiosity": 0.0}, model={"decoder": False})
    assert sizes(*games_in(tmp_path)) == {"run": 2}
    write_run("new", rl={"curiosity": 0.15})
    assert sizes(*games_in(tmp_path)) == {"rl.curiosity=0.0": 2, "rl.curiosity=0.15": 1}


def test_hardware_separates_only_runs_that_share_their_seed(tmp_path, write_run):
    write_run("a", threads=1, device="cpu", train={"precision": "float32"})
    gpu = {"threads": 4, "device": "cuda:0", "train": {"precision": "bfloat16"}}
    write_run("b", env={"base_seed": 1}, **gpu)
    assert sizes(*games_in(tmp_path)) == {"run": 2}
    write_run("c", threads=1, device="cpu", train={"precision": "bfloat16"})
    expected = {"train.precision=float32": 1, "train.precision=bfloat16": 2}
    assert sizes(*games_in(tmp_path)) == expected


def test_an_algorithm_stands_for_the_keys_that_it_sets(tmp_path, write_run):
    write_run("a", algorithm="muzero", mcts={"algorithm": "puct", "num_simulations": 50})
    write_run("b", algorithm="efficientzero_v2", mcts={"algorithm": "gumbel", "num_simulations": 8})
    assert sizes(*games_in(tmp_path)) == {"algorithm=muzero": 1, "algorithm=efficientzero_v2": 1}
    write_run("c", algorithm="muzero", mcts={"algorithm": "puct", "num_simulations": 8})
    assert "algorithm=muzero, mcts.num_simulations=8" in sizes(*games_in(tmp_path))


def test_an_added_environment_argument_separates_groups(tmp_path, write_run):
    write_run("a", env={"kwargs": {}})
    write_run("b", env={"kwargs": {"size": 5}})
    assert sizes(*games_in(tmp_path)) == {"env.kwargs={}": 1, "env.kwargs={'size': 5}": 1}


def test_only_finished_runs_count_towards_scores(tmp_path, write_run):
    write_run("a", 10)
    write_run("b", 30)
    write_run("c", 1000, status="failed")
    write_run("d", 1000, status=None)
    (group,) = games_in(tmp_path)[0].groups
    assert (group.final["mean"].value, group.best) == (20, 21)


def test_published_scores_go_only_with_their_task_from_states(tmp_path, write_run):
    write_run("a", env={"env": "DMC", "game": "cheetah_run", "image_based": True})
    write_run("b", env={"env": "DMC", "game": "walker_walk", "image_based": False})
    pixels, states = games_in(tmp_path)
    assert pixels.published == []
    assert {entry.method: entry.score for entry in states.published}["TD-MPC2"] == 962
