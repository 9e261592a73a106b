import json

from frugalzero.report.figures import band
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


def test_an_added_environment_argument_makes_another_task(tmp_path, write_run):
    write_run("a", env={"kwargs": {}})
    write_run("b", env={"kwargs": {"size": 5}})
    assert [game.title for game in games_in(tmp_path)] == ["CartPole-v1", "CartPole-v1 (size=5)"]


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


def test_a_group_is_named_by_what_was_typed_or_else_by_its_folder(tmp_path, write_run):
    for name, size in (("small/0", 1), ("small/1", 1), ("large/0", 2)):
        write_run(name, model=dict.fromkeys(("hidden_shape", "dyn_shape", "proj_shape"), size))
        write_run(f"{name}b", env={"kwargs": {"size": 3}})
        with (tmp_path / name / "config.yaml").open("a") as file:
            file.write(f"rl: {{td_steps: {size}}}")
    plain, other = games_in(tmp_path)
    assert other.title == "CartPole-v1 (size=3)" and sizes(plain) == {"small": 2, "large/0": 1}
    for name, words in (("small/0", []), ("small/1", []), ("large/0", ["rl.td_steps"])):
        (tmp_path / name / "checkpoints").mkdir()
        typed = {"typed": ["exp_config=mine", "env.base_seed", *words]}
        (tmp_path / name / "checkpoints" / "run.json").write_text(json.dumps(typed))
    assert sizes(games_in(tmp_path)[0]) == {"defaults": 2, "rl.td_steps=2": 1}


def test_a_curve_ends_at_the_tables_score(tmp_path, write_run):
    for name, final, frames in (("a", 10.0, 100_000), ("b", 50.0, 125_000)):
        with (write_run(name, final) / "metrics.jsonl").open("a") as file:
            file.write(json.dumps({"frames": frames, "eval/score": 999}) + "\n")
            file.write(json.dumps({"frames": frames, "final/score": final}) + "\n")
    ((group,),) = (game.groups for game in games_in(tmp_path))
    _, ys = band([run.score_by_frames for run in group.runs], held=True)
    assert ys[:, -1].mean() == group.final["mean"].value == 30
