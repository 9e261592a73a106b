"""We replace only what we wrote, and only when carrying it on."""

import errno
import os
import random
import shutil
import signal

import pytest
from mishaps import MISHAPS, leave_things
from support import TOYS, contents, resume, rows, same, summary, train, weights

from frugalzero.errors import Interrupted, Refused, RunFailed
from frugalzero.learning.learner import Learner
from frugalzero.roles.storage import Storage

RUN = {"train__save_ckpt_interval": 5, "train__eval_interval": 10, "log__log_interval": 2}
RUN |= {"env__factory": f"{TOYS}:counting"}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(folder, **RUN)
    return folder


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


@pytest.fixture(autouse=True)
def terminal():
    """The tests themselves may run under nohup."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


def at_updates(monkeypatch, actions):
    real = Storage.finish

    def finish(self, *arguments):
        real(self, *arguments)
        actions.pop(self.pacing.done.updates, lambda: None)()

    monkeypatch.setattr(Storage, "finish", finish)


def hang_up():
    os.kill(os.getpid(), signal.SIGHUP)


def assert_refused_and_untouched(folder, attempt, match, kind=Refused):
    before = contents(folder)
    with pytest.raises(kind, match=match):
        attempt()
    assert contents(folder) == before


@pytest.mark.parametrize("how", ["named", "auto"])
def test_a_finished_run_without_its_checkpoints_is_not_started_again(finished, how):
    shutil.rmtree(finished / "checkpoints")
    attempt = {"named": lambda: resume(finished), "auto": lambda: train(finished, resume="auto")}
    assert_refused_and_untouched(finished, attempt[how], r"no checkpoint.*train\.load_model_path")


@pytest.mark.parametrize("carrying_on", [None, "auto"])
@pytest.mark.parametrize(
    "name", ["config.yaml", "agent.safetensors", "best.safetensors", "summary.json", "recordings/a"]
)
def test_someones_own_files_are_not_replaced(tmp_path, name, carrying_on):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("tag: mine  # with a comment")
    assert_refused_and_untouched(
        tmp_path, lambda: train(tmp_path, resume=carrying_on), name.partition("/")[0]
    )
    assert not (tmp_path / "logs").exists()


@pytest.mark.parametrize("failing", ["trainer", "environment"])
def test_new_settings_change_nothing_until_they_have_made_an_update(finished, monkeypatch, failing):
    changes = {"data__total_transitions": 200, "env__kwargs": {"raise_at": 2}}
    with monkeypatch.context() as patch:
        if failing == "trainer":
            changes["env__kwargs"] = {}
            patch.setattr(Learner, "update", lambda *_: bytearray(2**60))
        else:
            changes["train__replay_ratio"] = 0.16  # so that the next update needs more data
        attempt = lambda: resume(finished, **changes)  # noqa: E731
        assert_refused_and_untouched(finished, attempt, "the run is as it was", RunFailed)
    assert resume(finished)["transitions"] == 120


@pytest.mark.parametrize("mishap", MISHAPS, ids=lambda mishap: mishap.__name__)
def test_a_mishap_in_a_live_run_and_a_closed_terminal_cost_nothing(
    tmp_path, monkeypatch, unbroken, mishap
):
    at_updates(monkeypatch, {12: lambda: mishap(tmp_path, random.Random(1)), 18: hang_up})
    with pytest.raises(Interrupted, match="SIGHUP"):
        train(tmp_path, **RUN)
    assert summary(tmp_path)["updates"] == 18
    resume(tmp_path)
    assert same(weights(tmp_path), weights(unbroken))
    assert [row["updates"] for row in rows(tmp_path, "loss/total")][-9:] == list(range(14, 31, 2))


def test_whatever_is_left_among_the_checkpoints_stays(finished):
    left = {file for seed in range(40) for file in leave_things(finished, random.Random(seed))}
    assert len(left) == 7
    resume(finished, data__total_transitions=200)
    assert all((finished / file).exists() for file in left)


def test_a_shortened_metrics_file_loses_its_half_line(finished):
    whole = rows(finished)
    lines = (finished / "metrics.jsonl").read_bytes().splitlines(keepends=True)
    (finished / "metrics.jsonl").write_bytes(b"".join(lines[:4])[:-9])
    resume(finished)
    assert rows(finished)[:3] == whole[:3]
    assert "final/score" in rows(finished)[3]


def test_a_run_follows_its_folder_to_a_new_name(tmp_path, monkeypatch, unbroken):
    old, new = tmp_path / "old", tmp_path / "new"
    at_updates(monkeypatch, {12: lambda: old.rename(new), 18: hang_up})
    with pytest.raises(Interrupted, match=f"resume={new}"):
        train(old, **RUN)
    assert not old.exists()
    assert (summary(new)["folder"], summary(new)["updates"]) == (str(new), 18)
    resume(new)
    assert same(weights(new), weights(unbroken))


def test_under_nohup_a_closed_terminal_stops_nothing(tmp_path, monkeypatch):
    at_updates(monkeypatch, {12: hang_up})
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert train(tmp_path, **RUN)["status"] == "finished"


def test_a_disk_that_fills_before_the_first_checkpoint_promises_none(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    at_updates(monkeypatch, {2: lambda: monkeypatch.setattr(os, "fsync", full)})
    with pytest.raises(RunFailed, match=r"No space left.*\nThere is no checkpoint yet"):
        train(tmp_path, **RUN)
