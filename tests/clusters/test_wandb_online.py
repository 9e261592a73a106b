"""W&B's real client and agent, against a stand-in for its server on the other node."""

import json
from contextlib import suppress

import psutil
import pytest
import yaml
from lab import until
from support import ROOT, SMALL, TOYS, arguments, rows, saved, summary
from wandb_server import PORT

pytestmark = pytest.mark.clusters

ENDLESS = SMALL | {
    "env.factory": f"{TOYS}:counting",
    "env.kwargs.delay": 0.2,
    "data.total_transitions": 2000,
    "train.start_transitions": 20,
    "log.log_interval": 2,
    "ray.single_process": True,
    "wandb.mode": "auto",
    "save_path": "run",
}


@pytest.fixture
def online(lab):
    server = lab.start("python", ROOT / "tests/wandb_server.py", lab.folder, on="node2")
    assert server.stdout.readline() == "listening\n"
    lab.environment |= {"WANDB_BASE_URL": f"http://node2:{PORT}", "WANDB_API_KEY": "a" * 40}
    lab.environment["WANDB_ERROR_REPORTING"] = "false"
    return lab


def received(lab):
    """The only run that the server has."""
    with suppress(FileNotFoundError):
        for run in json.loads((lab.folder / "runs.json").read_text()).values():
            return run
    return {"history": []}


def assert_every_row_arrived(lab):
    history = received(lab)["history"]
    steps = [row["_step"] for row in history]
    assert steps == sorted(set(steps))
    written = rows(lab.home / "run")
    assert written
    assert not [row for row in written if not any(row.items() <= sent.items() for sent in history)]


def kill(run):
    """As when its node dies: the client has no time to upload anything."""
    for process in psutil.Process(run.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    run.communicate()


def test_stop_in_the_dashboard_saves_the_run_and_an_outage_loses_no_row(online):
    run, folder = online.start("frugalzero", *arguments(ENDLESS)), online.home / "run"
    until(lambda: received(online)["history"])
    (online.folder / "down").touch()
    before = len(rows(folder))
    until(lambda: (online.folder / "refused").exists() and len(rows(folder)) > before + 40)
    (online.folder / "down").unlink()
    (online.folder / "stop").touch()
    output, _ = run.communicate(timeout=300)
    assert (run.returncode, output.splitlines()[-2]) == (130, "Stopped from W&B."), output
    assert saved(folder, "trainer")["updates"] == summary(folder)["updates"] > 0
    assert received(online)["summary"]["status"] == "interrupted"
    assert_every_row_arrived(online)
    assert len(received(online)["history"]) == len(rows(folder))


def test_resumes_lose_no_row_whether_the_server_is_ahead_of_the_checkpoint_or_behind(online):
    values, folder = ENDLESS | {"train.save_ckpt_interval": 10}, online.home / "run"
    run = online.start("frugalzero", *arguments(values))
    until(lambda: list(folder.glob("checkpoints/??????")))
    kill(run)
    run = online.start("frugalzero", "resume=run", "train.save_ckpt_interval=1000")
    kept = saved(folder, "trainer")["updates"]
    until(lambda: any(row["updates"] > kept + 10 for row in received(online)["history"]))
    kill(run)

    run = online.start("frugalzero", "resume=run", "train.save_ckpt_interval=10")
    before = len(received(online)["history"])
    until(lambda: len(received(online)["history"]) > before)
    (online.folder / "down").touch()
    sent = received(online)["history"][-1]["updates"]
    until(lambda: any(row["updates"] > sent + 25 for row in rows(folder)))
    kill(run)
    assert saved(folder, "trainer")["updates"] > sent
    (online.folder / "down").unlink()

    online.run("frugalzero", "resume=run", "env.kwargs.delay=0")
    assert_every_row_arrived(online)
    assert received(online)["exit_code"] == 0


def test_the_agent_runs_the_manuals_sweep(online):
    (online.home / "main.py").symlink_to(ROOT / "main.py")
    online.run("wandb", "sweep", "--project=frugalzero", ROOT / "examples/wandb_sweep.yaml")
    output = online.run("wandb", "agent", "--count=1", "lab/frugalzero/sweep1")
    (folder,) = online.home.glob("results/Gym/*/*")
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert (config["optimizer"]["lr"], config["model"]["val_net_shape"]) == (0.002, [64, 64])
    assert summary(folder)["status"] == "finished", output
    assert json.loads((folder / "checkpoints/run.json").read_text())["id"] == "job1"
    assert received(online)["sweep"] == "sweep1"
    assert received(online)["summary"]["final_score"] == summary(folder)["final_score"]
