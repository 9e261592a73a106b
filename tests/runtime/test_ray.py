"""Whole runs under Ray. Each start takes a while, so each test checks several things."""

import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from launching import alive, small, two_nodes
from support import TOYS, rows, saved, summary
from wandb_files import read_wandb_runs

import frugalzero

LOOPBACK = {"0100007F", "0000000000000000FFFF00000100007F", "00000000000000000000000001000000"}
QUICK_WATCHDOG = {"watchdog__timeout": 6}


def in_shared_memory():
    """Less what tests beside this one may hold: joblib's files, and a build's semaphores."""
    theirs = re.compile(r"loky|joblib|sem\.mp-")
    return {path for path in Path("/dev/shm").iterdir() if not theirs.search(path.name)}


def totals(folder):
    return [summary(folder)[name] for name in ("status", "transitions", "updates")]


def test_spawned_ranks_train_privately_under_awkward_paths(tmp_path, launch, network):
    temporary, folder = (tmp_path / f"{name} with a space ".ljust(120, "x") for name in "ts")
    temporary.mkdir()
    shared = in_shared_memory()
    values = small(folder, ddp__world_size=2, data__total_transitions=403, wandb__mode="offline")
    run = launch(folder, values, environment={"TMPDIR": str(temporary)}, cwd=temporary)
    run.until(lambda: run.updates() and run.role("trainer_1"))
    listening = network.listening() if network.prefix else None
    assert run.role("trainer_1").ppid() == run.role("watchdog").pid
    for name in ("replay", "storage"):
        assert "libtorch" not in Path(f"/proc/{run.role(name).pid}/maps").read_text()
    scratch = Path(run.role("watchdog").environ()["HOME"])
    assert (scratch / "ray_bootstrap_config.yaml").exists()
    assert run.end() == 0, run.output
    assert totals(folder) == ["finished", 403, 100]
    assert [row["updates"] for row in rows(folder, "loss/total")] == list(range(10, 101, 10))
    assert len(read_wandb_runs(folder)) == 1
    assert frugalzero.load_agent(folder).act([0, 0, 0, 0]) in (0, 1)
    assert {f"{role}.log" for role in run.roles()} <= {p.name for p in (folder / "logs").iterdir()}
    assert list(temporary.iterdir()) == []
    assert not scratch.exists()
    assert in_shared_memory() <= shared
    if listening is None:
        pytest.skip("all else held, but the network can be checked only in a namespace")
    assert len(listening) > 5
    assert set(listening) <= LOOPBACK
    assert network.attempts_to_leave() == 0


def test_workers_that_hang_die_or_freeze_are_restarted(tmp_path, launch):
    folder = tmp_path / "run"
    values = small(
        folder,
        env__factory=f"{TOYS}:counting",
        env__kwargs={"hang_at": 25, "once": str(tmp_path / "hung")},
        data__total_transitions=301,
        data__num_envs=2,
        data__env_processes=True,
        actors__data_worker=2,
        data__sync=True,
        train__eval_interval=25,
        eval__n_episodes=1,
        train__eval_n_episode=1,
        **QUICK_WATCHDOG,
    )
    run = launch(folder, values)
    run.until((tmp_path / "hung").exists)
    before = {
        name: run.until(lambda name=name: run.role(name)) for name in ("reanalyze_0", "evaluator")
    }
    before["reanalyze_0"].kill()
    before["evaluator"].suspend()
    assert run.end() == 0, run.output
    assert totals(folder) == ["finished", 301, 75]
    assert len(saved(folder, "replay")["reward"]) == 301
    assert [row["updates"] for row in rows(folder, "eval/score")] == [25, 50, 75]
    for verdict in ("no progress", "reanalyze_0 died", "evaluator has sent no heartbeat"):
        assert run.output.count(verdict) == 1, run.output
    assert all(run.roles()[name]["pid"] != process.pid for name, process in before.items())


@pytest.mark.chaos
def test_a_run_outlives_a_signal_a_dead_replay_and_a_killed_driver(tmp_path, launch):
    folder, again = tmp_path / "run", {"resume": tmp_path / "run"}
    values = small(folder, data__total_transitions=2000, train__save_ckpt_interval=40)
    run = launch(folder, values | {"train.eval_interval": 250})
    run.until(lambda: run.updates() >= 10)
    run.role("trainer_0").suspend()
    second = launch(folder, again)
    assert second.end() == 2
    assert "still going" in second.output
    run.role("trainer_0").resume()
    for process in [run.driver, *filter(alive, run.seen)]:  # as a scheduler does
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert run.end() == 143, run.output
    assert saved(folder, "trainer")["updates"] == totals(folder)[2]
    assert totals(folder)[0] == "interrupted"

    reached, run = run.updates(), launch(folder, again)
    run.until(lambda: run.updates() >= reached + 50)
    run.role("replay").send_signal(signal.SIGSEGV)
    run.until(lambda: "Restarting the run" in run.output)
    assert "replay died. Ray says: " in run.output
    assert "Segmentation fault" in (folder / "logs/replay.log").read_text()
    reached = run.updates()
    run.until(lambda: run.updates() > reached and run.role("data_0"))
    run.role("data_0").suspend()
    os.killpg(run.driver.pid, signal.SIGKILL)
    run.end()

    assert launch(folder, again | {"ray.single_process": True}).end() == 0
    assert totals(folder) == ["finished", 2000, 500]
    assert [row["updates"] for row in rows(folder, "loss/total")] == list(range(10, 501, 10))
    assert [row["updates"] for row in rows(folder, "eval/score")] == [250, 500]


def test_a_worker_that_keeps_failing_ends_the_run_with_its_traceback(tmp_path, launch):
    folder = tmp_path / "run"
    broken = {"env__factory": f"{TOYS}:counting", "env__kwargs": {"raise_at": 3}}
    run = launch(folder, small(folder, watchdog__max_restarts=1, **broken))
    assert run.end() == 1
    assert run.output.count("Restarting") == 1
    assert "data_0 failed:\nTraceback" in run.output
    assert "broke at step 3" in (folder / "logs/data_0.log").read_text()


def test_actor_ranks_and_workers_spread_over_a_cluster_that_stays_up(tmp_path, launch, network):
    folder, code = tmp_path / "run", tmp_path / "code"
    code.mkdir()
    shutil.copy(TOYS, code / "my_toys.py")
    (code / "my_env.py").write_text("from my_toys import masked as make\n")
    with two_nodes(network) as (address, cluster, environment):
        values = small(folder, env__factory=f"{code}/my_env.py:make", ray__address=address)
        run = launch(folder, values | {"ddp.training_size": 2}, environment=environment)
        run.until(lambda: "storage" in run.roles())
        shutil.rmtree(code)  # as it is on another machine
        assert run.end() == 0, run.output
        nodes = {name: role.get("node") for name, role in run.roles().items()}
        assert nodes["replay"] == nodes["storage"] == nodes["trainer_0"] != nodes["trainer_1"]
        assert len({nodes[name] for name in ("data_0", "reanalyze_0", "evaluator")}) == 2
        assert totals(folder) == ["finished", 120, 30]
        assert cluster.poll() is None
        assert not [role for role in run.roles().values() if outlives(role["pid"])]


def outlives(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.wait_procs([psutil.Process(pid)], 15)[1]
    return False
