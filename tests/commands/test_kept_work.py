"""No command, and no damaged file, costs work that a run has done."""

import json
import shutil

import minari
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    DISCRETE,
    TOYS,
    configure,
    counted,
    evaluate,
    resume,
    same,
    saved,
    stop_after,
    train,
    weights,
)

from frugalzero.datasets.run_source import RunSource
from frugalzero.errors import Interrupted, RunFailed
from frugalzero.roles.evaluator import Evaluator
from frugalzero.roles.messages import Evaluated
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.setup import Setup
from frugalzero.store import checkpoints

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")
COUNTING = {"env__factory": f"{TOYS}:counting", "train__save_ckpt_interval": 10}


@pytest.mark.parametrize("released", [False, True])
def test_the_best_agent_never_falls(tmp_path, monkeypatch, released):
    scores = iter([1.0, 2.0, 9.0, 5.0, 3.0])

    def step(self, grant):
        return Evaluated([next(scores)], [0], [], "")

    monkeypatch.setattr(Evaluator, "step", step)
    assert train(tmp_path, train__eval_interval=12)["best_score"] == 9
    best = weights(tmp_path, "best")
    if released:
        with safetensors.safe_open(tmp_path / "best.safetensors", "numpy") as file:
            metadata = {name: text for name, text in file.metadata().items() if name != "facts"}
        safetensors.numpy.save_file(best, tmp_path / "best.safetensors", metadata)
    for changes in ({"eval__n_episodes": 0}, {"eval__n_episodes": 2}, {}):
        assert resume(tmp_path, **changes)["best_score"] == 9
        assert same(weights(tmp_path, "best"), best)


def test_a_dataset_replaces_only_an_earlier_part_of_itself(tmp_path):
    run, other = tmp_path / "run", tmp_path / "other"
    train(other, data__save_as_dataset=True, data__total_transitions=16, env__base_seed=1)
    train(run, data__total_transitions=16)
    (run / "dataset-v0").mkdir()
    (run / "dataset-v0/mine.txt").write_text("mine")
    shutil.copytree(other / "dataset-v0", run / "dataset-v1")
    theirs = (run / "dataset-v1/data/main_data.hdf5").read_bytes()
    resume(run, data__save_as_dataset=True)
    (run / "dataset-v2/notes.txt").write_text("mine")
    resume(run, data__total_transitions=24)
    assert minari.MinariDataset(run / "dataset-v2/data").total_steps == 24
    assert len(list(run.glob("dataset-v*/*.txt"))) == 2
    assert (run / "dataset-v1/data/main_data.hdf5").read_bytes() == theirs


def test_each_agent_keeps_its_own_results_and_no_stale_video(tmp_path):
    train(tmp_path, data__total_transitions=24, env__factory=f"{TOYS}:pixel_catch")
    evaluate(tmp_path, eval__videos=2)
    evaluate(tmp_path / "best.safetensors", eval__videos=1)
    evaluate(tmp_path, eval__videos=1)
    for folder, agent in (("eval", "agent"), ("eval-best", "best")):
        assert {x.name for x in (tmp_path / folder).iterdir()} == {"eval.json", "episode_0.mp4"}
        facts = json.loads((tmp_path / folder / "eval.json").read_text())
        assert facts["model_path"].endswith(f"{agent}.safetensors")


def frames(folder):
    return sorted((folder / "checkpoints/frames").iterdir())


def test_a_damaged_file_of_frames_costs_its_transitions_alone(tmp_path, capsys):
    train(tmp_path, **COUNTING)
    before, first = weights(tmp_path), frames(tmp_path)[0]
    lost = len(safetensors.numpy.load_file(first)["ids"])
    first.write_bytes(first.read_bytes()[:-9])
    resume(tmp_path)
    assert f"{lost} of its 120 transitions are gone" in capsys.readouterr().out
    assert same(weights(tmp_path), before)
    assert resume(tmp_path, data__total_transitions=160)["updates"] == 40
    assert "is damaged" not in capsys.readouterr().out
    assert len(saved(tmp_path, "replay")["reward"]) == 160 - lost


@pytest.mark.parametrize("sync", [False, True])
def test_a_run_without_any_frames_collects_before_it_trains(tmp_path, monkeypatch, sync):
    stop_after(monkeypatch, {30})
    with pytest.raises(Interrupted):
        train(tmp_path, env__n_stack=3, data__sync=sync, **COUNTING)
    shutil.rmtree(tmp_path / "checkpoints/frames")
    ended = resume(tmp_path)
    assert (ended["transitions"], ended["updates"]) == (120, 30)
    shutil.rmtree(tmp_path / "checkpoints/frames")
    with pytest.raises(RunFailed, match=r"Raise data\.total_transitions"):
        resume(tmp_path, train__training_steps=40)
    assert resume(tmp_path, data__total_transitions=160)["updates"] == 40


@settings(max_examples=30)
@given(st.lists(st.booleans(), min_size=6, max_size=6), st.sampled_from([13, 100]))
def test_what_is_left_of_a_replay_holds_only_true_windows(tmp_path_factory, damaged, capacity):
    folder = tmp_path_factory.mktemp("run")
    config = configure(env__n_stack=2, data__buffer_size=capacity, data__num_envs=2)
    replay = ReplayServer(Setup(config, DISCRETE, "", folder, 0))
    for piece in range(6):
        for stream in range(2):
            start = 2 * (piece % 4)
            replay.add(
                counted([1, 1], episode=1 + 2 * (piece // 4) + stream, start=start, stream=stream)
            )
        with checkpoints.writing(folder, config, "") as draft:
            draft.files |= replay.save(draft.path.relative_to(folder))
    for file, lost in zip(frames(folder), damaged, strict=False):
        if lost:
            file.write_bytes(b"")
    setup = Setup(config, DISCRETE, "", folder, 0, checkpoint=draft.path.with_suffix(""))
    replay = ReplayServer(setup)
    replay.add(counted([1] * 3, episode=3, start=4, stream=0))
    batch = replay.sample(200)
    for seen, real in zip(batch.frames["vector"], batch.real, strict=True):
        episode, step = seen[1]
        window = [[episode, max(0, step - 1 + n)] for n in range(2 + real[:-1].sum())]
        assert episode > 0 and seen[: len(window)].tolist() == window
    for each in replay.episodes():
        assert (np.diff(each.observation["vector"], axis=0) == [0, 1]).all()


@pytest.mark.parametrize("step", ["latest", "frame_files", "read_arrays", "is_whole"])
def test_a_run_that_prunes_while_it_is_read_is_read_whole(tmp_path, monkeypatch, step, capsys):
    run = tmp_path / "run"
    train(run, data__buffer_size=40, **COUNTING)
    real = getattr(checkpoints, step)

    def overtaken(*arguments, **options):
        monkeypatch.undo()
        found = real(*arguments, **options)
        resume(run, data__total_transitions=240)
        return found

    monkeypatch.setattr(checkpoints, step, overtaken)
    replay = RunSource(run, tmp_path).replay
    assert (replay.count, replay.oldest) == (240, 200)
    assert "is damaged" not in capsys.readouterr().out and not list(run.rglob("*.damaged"))
