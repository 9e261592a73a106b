"""Stopping and resuming in a single process."""

import errno
import json
import os
import shutil

import pytest
from support import TOYS, evaluate, resume, rows, same, saved, stop_after, summary, train, weights
from wandb_files import read_wandb_runs

from frugalzero.errors import Interrupted, Refused, RunFailed
from frugalzero.roles.evaluator import Evaluator
from frugalzero.store.lock import held

RUNS = {
    "wrapping": {"data__buffer_size": 40, "env__n_stack": 2, "train__eval_interval": 8},
    "lockstep": {
        "env__game": "Pendulum-v1",
        "env__max_episode_steps": 9,
        "actors__data_worker": 3,
        "data__sync": True,
        "data__persistence": 0.7,
        "data__num_envs": 2,
        "data__storage": "disk",
        "train__target_lag": True,
        "model__use_bn": True,
        "train__eval_interval": 8,
    },
}


def timeless(folder):
    timed = ("wall_seconds", "rate/", "wait/")
    return [{k: v for k, v in row.items() if not k.startswith(timed)} for row in rows(folder)]


def finish(folder, start):
    """Resume until the run is done; returns how often it was stopped."""
    for stops in range(100):
        try:
            resume(folder) if stops else start()
        except Interrupted as stop:
            assert stop.exit_status == 143
            if summary(folder)["status"] != "finished":
                continue
        return stops
    raise AssertionError("The run never finishes.")


@pytest.mark.parametrize("kind", RUNS)
def test_a_run_stopped_again_and_again_ends_as_one_never_stopped(tmp_path, monkeypatch, kind):
    train(tmp_path / "unbroken", **RUNS[kind])
    stop_after(monkeypatch, {1, 4, 11, 19, 26, 37, 44, 56, 63})
    stop_after(monkeypatch, {2}, Evaluator, "_play")
    folder = tmp_path / "broken"
    assert finish(folder, lambda: train(folder, **RUNS[kind])) >= 8
    assert same(weights(folder), weights(tmp_path / "unbroken"))
    assert same(weights(folder, "best"), weights(tmp_path / "unbroken", "best"))
    for part in ("trainer", "replay", "storage"):
        assert same(saved(folder, part), saved(tmp_path / "unbroken", part))
    assert timeless(folder) == timeless(tmp_path / "unbroken")
    clock = [row["wall_seconds"] for row in rows(folder, "loss/total")]
    assert clock == sorted(clock)


@pytest.mark.parametrize("preset", ["atari_cpu", "dmc_state_cpu"])
def test_real_simulators_are_brought_back(tmp_path, monkeypatch, preset):
    small = {"data__total_transitions": 40, "data__num_envs": 1, "eval__n_episodes": 1}
    train(tmp_path / "unbroken", preset, **small)
    stop_after(monkeypatch, {9})
    assert finish(tmp_path / "broken", lambda: train(tmp_path / "broken", preset, **small)) == 1
    assert same(weights(tmp_path / "broken"), weights(tmp_path / "unbroken"))


def test_an_episode_that_does_not_repeat_is_cut(tmp_path, monkeypatch, capsys):
    stop_after(monkeypatch, {2})
    finish(tmp_path, lambda: train(tmp_path, env__factory=f"{TOYS}:unrepeatable"))
    assert capsys.readouterr().out.count("as truncated") == 4
    assert summary(tmp_path)["transitions"] == 120


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    train(folder, train__save_ckpt_interval=12, data__buffer_size=100, wandb__mode="offline")
    return folder


@pytest.fixture
def moved(original, tmp_path):
    folder = shutil.copytree(original, tmp_path / "moved é", symlinks=True)
    config = folder / "config.yaml"
    config.write_text(config.read_text().replace("mode: offline", "mode: disabled"))
    return folder


def checkpoints(folder):
    return sorted((folder / "checkpoints").glob("[0-9]*"))


def test_two_checkpoints_are_kept_and_frames_are_written_once(original):
    older, newer = checkpoints(original)
    files = [set(json.loads((c / "manifest.json").read_text())["files"]) for c in (older, newer)]
    assert len({name for name in files[1] - files[0] if "frames" in name}) <= 1
    assert {name for name in files[0] & files[1] if "frames" in name}
    written = {path.suffix for path in (original / "checkpoints").rglob("*") if path.is_file()}
    assert written == {".safetensors", ".json"}


def test_a_larger_budget_trains_on_with_other_workers(moved):
    before = rows(moved, "loss/total")
    more = {"data__total_transitions": 241, "data__buffer_size": 500, "actors__data_worker": 2}
    ended = resume(moved, wandb__mode="offline", **more)
    assert (ended["transitions"], ended["updates"]) == (241, 60)
    assert len(saved(moved, "replay")["reward"]) == 221
    assert rows(moved, "loss/total")[:3] == before
    assert [row["updates"] for row in rows(moved, "loss/total")] == [10, 20, 30, 40, 50, 60]
    assert len(rows(moved, "final/score")) == 1
    assert "start_transitions: 60" in (moved / "config.yaml").read_text()
    assert len({run.id for run in read_wandb_runs(moved)}) == 1


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model__hidden_shape": 32}, r"model\.hidden_shape=32"),
        ({"env__game": "Acrobot-v1"}, r"env\.game=Acrobot"),
        ({"optimizer__type": "SGD"}, r"optimizer\.type"),
        ({"data__total_transitions": 100}, r"data\.total_transitions allows 100"),
        ({"data__buffer_size": 50}, r"data\.buffer_size allows 50"),
        ({"train__replay_ratio": 0.1}, r"train\.replay_ratio"),
    ],
)
def test_a_change_that_does_not_fit_is_refused_by_name(moved, change, named):
    before = (moved / "config.yaml").read_text()
    with pytest.raises(Refused, match=named):
        resume(moved, **change)
    assert (moved / "config.yaml").read_text() == before
    assert summary(moved)["status"] == "finished"


def test_a_live_runs_folder_is_refused(moved):
    with held(moved), pytest.raises(Refused, match="still going"):
        resume(moved)


def test_resume_auto_starts_the_run_or_carries_it_on(tmp_path, monkeypatch):
    stop_after(monkeypatch, {20})
    with pytest.raises(Interrupted):
        train(tmp_path, resume="auto")
    assert 0 < summary(tmp_path)["updates"] < 30
    assert train(tmp_path, resume="auto")["updates"] == 30
    assert [row["updates"] for row in rows(tmp_path, "loss/total")] == [10, 20, 30]


def test_a_run_that_died_before_its_first_checkpoint_starts_again(moved, original):
    for checkpoint in checkpoints(moved):
        shutil.rmtree(checkpoint)
    (moved / "agent.safetensors").unlink()
    resume(moved)
    assert timeless(moved) == timeless(original)


@pytest.mark.parametrize("file", ["manifest.json", "trainer.safetensors", "replay.safetensors"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_used(moved, original, capsys, file):
    newest = checkpoints(moved)[-1]
    content = bytearray((newest / file).read_bytes())
    content[len(content) // 2] ^= 1
    (newest / file).write_bytes(content)
    resume(moved)
    assert f"{newest} is damaged ({file}" in capsys.readouterr().out
    assert same(weights(moved), weights(original))
    assert timeless(moved) == timeless(original)


def test_with_no_whole_checkpoint_nothing_is_touched(moved, original):
    for checkpoint in checkpoints(moved):
        (checkpoint / "storage.safetensors").unlink()
    with pytest.raises(Refused, match="no earlier one"):
        resume(moved)
    assert rows(moved) == rows(original)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_fails_in_a_checkpoint_leaves_the_last_whole(moved, monkeypatch, code):
    before, real = checkpoints(moved), os.fsync

    def failing(descriptor):
        if "replay.safetensors" in os.readlink(f"/proc/self/fd/{descriptor}"):  # noqa: PTH115
            raise OSError(code, os.strerror(code))
        real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing)
        with pytest.raises(RunFailed, match=os.strerror(code)) as caught:
            resume(moved, data__total_transitions=200)
    assert "Traceback" not in str(caught.value)
    assert checkpoints(moved) == before
    assert resume(moved)["transitions"] == 200


def test_other_bounds_names_or_orders_are_other_spaces(tmp_path):
    train(tmp_path, env__factory=f"{TOYS}:respaced", data__total_transitions=24)
    for changed, cause in (
        ({"bound": 10}, r"from \[-10"),
        ({"whole": True}, "actions with"),
        ({"names": ["c", "b"]}, "'c'"),
        ({"names": ["b", "a"]}, "the order"),
    ):
        for use in (resume, evaluate):
            with pytest.raises(Refused, match=f"spaces are not those of .*{cause}"):
                use(tmp_path, env__kwargs=changed)
