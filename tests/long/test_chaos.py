"""`make chaos`: 50 faults at seeded random moments, in runs that must still meet their budget."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest
from launching import alive, small, two_nodes
from support import TOYS, rows, saved, summary

pytestmark = pytest.mark.chaos

WORKERS = ["data_0", "reanalyze_0", "evaluator"]
VITAL = ["replay", "storage", "watchdog", "trainer_0"]
FAULTS = [
    *((how, role) for how in ("kill", "freeze") for role in VITAL + 5 * WORKERS),
    *((how, "driver") for how in ("kill", "ctrl-c", "ctrl-c twice", "ctrl-c twice", "terminate")),
    *(("kill in a save", role) for role in ("storage", "replay", "driver", "data_0", "evaluator")),
]
RANK_FAULTS = [("kill", "trainer_1"), ("freeze", "trainer_1")]
random.Random(0).shuffle(FAULTS)
RUNS = [(1, FAULTS[start::3]) for start in range(3)] + [(2, RANK_FAULTS)]
assert sum(len(faults) for _, faults in RUNS) == 50


def strike(run, how, victim):
    if how == "kill in a save":
        deadline = time.monotonic() + 60
        while not any((run.folder / "checkpoints").glob("*.partial/*")):
            assert time.monotonic() < deadline, run.output
            time.sleep(0.001)
    if how.startswith("ctrl-c"):
        os.killpg(victim.pid, signal.SIGINT)
        if how.endswith("twice"):
            # The trainer is held, so that the second press comes before the checkpoint.
            with suppress(psutil.Error, AttributeError):
                run.role("trainer_0").suspend()
            time.sleep(0.7)
            with suppress(ProcessLookupError):
                os.killpg(victim.pid, signal.SIGINT)
    else:
        {"freeze": victim.suspend, "terminate": victim.terminate}.get(how, victim.kill)()


def causes(folder):
    return [restart["cause"].split()[0] for restart in summary(folder)["restarts"]]


@pytest.mark.parametrize("number", range(len(RUNS)))
def test_no_fault_hangs_a_run_leaves_a_process_or_changes_the_totals(tmp_path, launch, number):
    (ranks, faults), folder, rng = RUNS[number], tmp_path / "run", random.Random(number)
    # The environment is slowed while the faults last, so that the budget outlasts them.
    values = small(
        folder,
        env__factory=f"{TOYS}:counting",
        env__kwargs={"delay": 0.02},
        data__total_transitions=8003,
        data__buffer_size=300,
        train__replay_ratio=0.125,
        train__start_transitions=20,
        train__eval_interval=50,
        train__save_ckpt_seconds=1,
        log__log_interval=2,
        watchdog__timeout=4,
        watchdog__startup_timeout=90,
        watchdog__max_restarts=50,
        ddp__world_size=ranks,
        resume="auto",
    )
    run, reached, lost = launch(folder, values), 0, []
    for index, (how, role) in enumerate(faults):
        run.until(
            lambda run=run, reached=reached: run.updates() > reached and run.role("trainer_0")
        )
        victim = run.driver if role == "driver" else run.until(lambda r=run, n=role: r.role(n))
        time.sleep(rng.uniform(0, 1.5))
        strike(run, how, victim)
        print(how, role, "at update", run.updates())
        if role in WORKERS:
            run.until(lambda r=run, n=role, old=victim: r.role(n) not in (None, old))
            continue
        if role in VITAL or role == "trainer_1":
            lost.append(role)
            run.until(lambda r=run, n=lost: r.output.count("Restarting the run") == len(n), 90)
            run.until(lambda r=run, old=victim: not alive(old) and r.role("trainer_0"))
            reached = run.updates()
            continue
        status = run.end(60)
        assert status == {"terminate": 143, "ctrl-c": 130}.get(how.removesuffix(" twice"), -9)
        assert status == -9 or causes(folder) == lost
        reached, lost = run.updates(), []
        last = index == len(faults) - 1
        run = None if last else launch(folder, values)
    if run:
        run.driver.terminate()
        assert run.end(60) == 143
        assert causes(folder) == lost
    fast = {"resume": folder, "env.kwargs.delay": 0, "train.save_ckpt_seconds": 60}
    assert launch(folder, fast).end() == 0
    assert (summary(folder)["transitions"], summary(folder)["updates"]) == (8003, 1000)
    assert [row["updates"] for row in rows(folder, "loss/total")] == list(range(2, 1001, 2))
    assert [row["updates"] for row in rows(folder, "eval/score")] == list(range(50, 1001, 50))
    assert saved(folder, "trainer")["steps.value.0.bias"] == 1000


SLOW = {"env__factory": f"{TOYS}:counting", "env__kwargs": {"delay": 0.05}}
SLOW |= {"data__total_transitions": 800, "train__save_ckpt_interval": 20}


def test_a_run_that_loses_a_node_with_a_rank_finishes_on_the_other(tmp_path, launch, network):
    folder = tmp_path / "run"
    with two_nodes(network) as (address, _, environment):
        values = small(folder, ray__address=address, ddp__training_size=2, **SLOW)
        run = launch(folder, values, environment=environment)
        run.until(lambda: run.updates() > 30)
        lost = run.roles()["trainer_1"]
        raylet = psutil.Process(lost["pid"]).parent()
        for process in [raylet, *raylet.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        assert run.end() == 0, run.output
    (restart,) = summary(folder)["restarts"]
    assert restart["cause"].startswith("trainer_1 died")
    assert "its node has died" in restart["cause"]
    assert restart["from_update"] >= 20
    assert lost["node"] not in {role.get("node") for role in run.roles().values()}
    assert [row["updates"] for row in rows(folder, "loss/total")] == list(range(10, 201, 10))


def test_a_run_that_keeps_losing_its_trainer_gives_up(tmp_path, launch):
    folder = tmp_path / "run"
    run = launch(folder, small(folder, watchdog__max_restarts=1, **SLOW))
    for _ in range(2):
        trainer = run.until(lambda: run.role("trainer_0"))
        trainer.kill()
        run.until(lambda trainer=trainer: not alive(trainer))
    assert run.end() == 1
    assert "The run was restarted 1 times (watchdog.max_restarts)." in run.output
    assert (summary(folder)["status"], causes(folder)) == ("failed", ["trainer_0"])


def test_memory_is_level_over_a_long_run_with_a_full_replay(tmp_path, launch):
    """Ten times the transitions of `exp_config=cartpole`, with a replay that holds a fiftieth."""
    folder, used = tmp_path / "run", []
    changes = {"data__total_transitions": 100_000, "data__buffer_size": 2000, "data__num_envs": 32}
    changes |= {"train__replay_ratio": 0.05, "train__save_ckpt_interval": 500}
    run = launch(folder, small(folder, reanalyze__max_age=100, **changes))
    for mark in (1500, 4500):
        run.until(lambda mark=mark: run.updates() >= mark, 600)
        used.append(sum(p.memory_full_info().pss for p in [run.driver, *run.driver.children(True)]))
    print("bytes in use at updates 1,500 and 4,500:", used)
    assert run.end() == 0
    assert used[1] < 1.03 * used[0]
