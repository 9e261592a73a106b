import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import psutil
import pytest
from wandb_files import read_wandb_runs

from frugalzero.loggers import wandb_log
from frugalzero.loggers.video import Recorder
from frugalzero.loggers.wandb_log import WandbLog
from frugalzero.settings.resolve import resolve
from frugalzero.spec import Part, Spec

FINISHED = {"status": "finished"}


def configure(values=()):
    return resolve(
        {"device": "cpu", **dict(values)}, Spec((Part("vector", "vector", (4,)),), True, 2)
    )


def processes_in(folder):
    """The client and W&B's service both work in the run's wandb folder."""
    return [
        p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))
    ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    """The home and temporary folder of a user who is not logged in."""
    folder = tmp_path / ("out side" + "x" * 120)
    folder.mkdir()
    for name in list(os.environ):
        if name.startswith(("WANDB_", "XDG_", "NETRC")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_without_a_login_everything_is_logged_offline_within_the_run_folder(tmp_path, outside):
    folder, said, clip = tmp_path / ("a run" + "y" * 120), [], tmp_path / "clip.mp4"
    recorder = Recorder(10)
    recorder.add(np.zeros((8, 8, 3), np.uint8))
    clip.write_bytes(recorder.finish())
    log = WandbLog(configure({"tag": "trial", "optimizer.lr": 0.25}), folder, "id1", said.append)
    for index in range(400):  # more than one block of the file
        log.log({"frames": 4 * index, "loss/value": np.float32(index / 2)}, index)
    log.video("video/final", clip)
    log.log({"frames": 8, "eval/scores": [1.0, 2.0]}, 400)
    log.finish({"status": "finished", "final_score": 1.5, "best_score": None})

    (run,) = read_wandb_runs(folder)
    assert (run.id, run.name, run.project) == ("id1", "CartPole-v1-trial", "frugalzero")
    assert run.config["optimizer"]["lr"] == 0.25
    assert run.x_axes["*"] == "frames"
    assert [row["_step"] for row in run.history] == list(range(401))
    assert [row["loss/value"] for row in run.history[:400]] == [n / 2 for n in range(400)]
    assert (run.history[400]["frames"], run.history[400]["eval/scores"]) == (8, [1, 2])
    assert (run.files / run.history[399]["video/final"]["path"]).read_bytes() == clip.read_bytes()
    assert (run.summary["final_score"], run.exit_code) == (1.5, 0)
    (line,) = said
    assert f"wandb sync '{folder}/wandb'/offline-run-*" in line
    assert [path.name for path in folder.iterdir()] == ["wandb"]
    assert list(outside.iterdir()) == []
    assert processes_in(folder) == []


def test_a_resume_continues_its_run_and_only_seeds_share_a_group(tmp_path):
    for name, values, index, status in (
        ("a", {}, 0, "interrupted"),
        ("b", {"env.base_seed": 1}, 0, "failed"),
        ("c", {"optimizer.lr": 0.5}, 0, "finished"),
        ("a", {"resume": "a"}, 1, "finished"),
    ):
        log = WandbLog(configure(values), tmp_path / name, name, print)
        log.log({"frames": index}, index)
        log.finish({"status": status})
    first, resumed, seed, other = runs = read_wandb_runs(tmp_path)
    assert [(run.id, run.exit_code) for run in runs] == [("a", 255), ("a", 0), ("b", 1), ("c", 0)]
    assert [row["_step"] for row in first.history + resumed.history] == [0, 1]
    assert first.group == resumed.group == seed.group != other.group


def test_a_failed_call_is_told_once_and_logging_goes_on(tmp_path):
    said = []
    log = WandbLog(configure({"wandb.mode": "offline"}), tmp_path, "id", said.append)
    log.video("video/final", tmp_path / "missing.mp4")
    log.video("video/final", tmp_path / "missing.mp4")
    log.log({"frames": 3}, 0)
    log.finish(FINISHED)
    assert sum("video failed" in line for line in said) == 1
    assert read_wandb_runs(tmp_path)[0].history[0]["frames"] == 3


def test_a_login_that_the_server_rejects_falls_back_to_offline(tmp_path, outside, monkeypatch):
    asked, said = [], []

    class Rejecting(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Rejecting) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("WANDB_BASE_URL", f"http://{host}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        (outside / ".netrc").write_text(f"machine {host} login user password {'a' * 40}\n")
        log = WandbLog(configure(), tmp_path / "run", "id", said.append)
        log.log({"frames": 3}, 0)
        log.finish(FINISHED)
        server.shutdown()
    assert asked
    assert "could not connect" in said[0]
    assert read_wandb_runs(tmp_path)[0].history[0]["frames"] == 3


def test_a_frozen_client_blocks_nothing_and_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(wandb_log, "FINISH_SECONDS", 0.1)
    said = []
    log = WandbLog(configure(), tmp_path, "id", said.append)
    wait_until(lambda: said)
    for process in processes_in(tmp_path):
        process.suspend()
    for index in range(5000):  # far more than a pipe holds
        log.log({"frames": index}, index)
    log.finish(FINISHED)
    assert "did not finish" in said[-1]
    wait_until(lambda: not processes_in(tmp_path))


def test_a_dead_client_is_told_of_and_raises_nothing(tmp_path):
    said = []
    log = WandbLog(configure(), tmp_path, "id", said.append)
    for process in processes_in(tmp_path):
        process.kill()
    wait_until(lambda: said)
    log.log({"frames": 1}, 0)
    log.finish(FINISHED)
    assert ["W&B stopped" in line for line in said] == [True]


def test_a_killed_driver_leaves_a_failed_run_and_no_process(tmp_path, outside):
    driver = """
import os, pathlib, sys, threading
from frugalzero.loggers.wandb_log import WandbLog
from frugalzero.settings.resolve import resolve
from frugalzero.spec import Part, Spec

config = resolve({"device": "cpu"}, Spec((Part("vector", "vector", (4,)),), True, 2))
started = threading.Event()
WandbLog(config, pathlib.Path(sys.argv[1]), "id", lambda _: started.set()).log({"frames": 5}, 0)
started.wait()
assert "wandb" not in sys.modules
os.kill(os.getpid(), 9)
"""
    ended = subprocess.run([sys.executable, "-c", driver, tmp_path], timeout=60)
    assert ended.returncode == -signal.SIGKILL
    wait_until(lambda: not processes_in(tmp_path))
    (run,) = read_wandb_runs(tmp_path)
    assert (run.history[0]["frames"], run.exit_code) == (5, 1)
    assert list(outside.iterdir()) == []


def test_disabled_starts_and_writes_nothing(tmp_path):
    log = WandbLog(configure({"wandb.mode": "disabled"}), tmp_path, "id", pytest.fail)
    log.log({"frames": 1}, 0)
    assert processes_in(tmp_path) == []
    log.finish(FINISHED)
    assert not (tmp_path / "wandb").exists()
