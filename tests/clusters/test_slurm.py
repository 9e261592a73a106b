"""`examples/slurm.sbatch` and the submitit launchers, on a real Slurm."""

import json
import re
import signal
from contextlib import suppress

import psutil
import pytest
from lab import until
from support import ROOT, SMALL, TOYS, arguments, rows, same, summary, train, weights

pytestmark = pytest.mark.clusters

RECIPE = ROOT / "examples" / "slurm.sbatch"
# A step takes long enough for a run to outlast what is done to it.
SLOW = {"env.factory": f"{TOYS}:counting", "env.kwargs.delay": 0.1, "log.log_interval": 2}
ALONE = {"ray.single_process": True}


@pytest.fixture
def slurm(lab):
    lab.start_slurm()
    return lab


class Job:
    def __init__(self, lab, values, *options):
        self.lab, given = lab, arguments(SMALL | values)
        self.id = lab.run("sbatch", "--parsable", *options, RECIPE, *given).strip()
        self.folder = lab.home / "results" / "slurm" / self.id

    def output(self):
        return (self.lab.home / f"slurm-{self.id}.out").read_text()

    def field(self, name):
        return re.search(rf"\b{name}=(\S+)", self.lab.run("scontrol", "show", "job", self.id))[1]

    def finish(self):
        ends = ("COMPLETED", "FAILED", "TIMEOUT")
        until(lambda: self.field("JobState") in ends, 900, self.output)
        assert self.field("JobState") == "COMPLETED", self.output()
        return summary(self.folder)


def has_trained(folder):
    with suppress(FileNotFoundError, ValueError):
        return rows(folder, "loss/total")


def preempt(lab):
    lab.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")


def unbroken(folder, values):
    train(folder, **values | {"env.kwargs.delay": 0})
    return weights(folder)


def test_a_job_on_one_node_trains_within_what_slurm_gave_it(slurm):
    ended = Job(slurm, {}, "--mem=5000").finish()
    assert (ended["status"], ended["updates"]) == ("finished", 30)
    assert ended["hardware"]["memory_gb"] == 5.2


def test_a_job_out_of_time_requeues_itself_and_ends_as_an_unbroken_run(slurm, tmp_path):
    values = SLOW | ALONE | {"data.total_transitions": 900}
    job = Job(slurm, values, "--time=3")
    assert job.finish()["transitions"] == 900
    assert int(job.field("Restarts")) > 0
    assert "Resuming" in job.output()
    assert same(weights(job.folder), unbroken(tmp_path / "unbroken", values))


def test_a_job_on_two_nodes_outlives_its_time_limit_and_a_preemption(slurm, tmp_path):
    values = SLOW | {"data.total_transitions": 600, "ddp.training_size": 2}
    job = Job(slurm, values, "--nodes=2")
    until(lambda: has_trained(job.folder), tell=job.output)
    hosts = {r["role"]: r["host"] for r in json.loads((job.folder / "logs/roles.json").read_text())}
    assert (hosts["trainer_0"], hosts["trainer_1"]) == ("node1", "node2")
    slurm.run("scancel", "--batch", "--signal=USR1", job.id)  # the warning of the time limit
    until(lambda: "Resuming" in job.output(), tell=job.output)
    saved = len(has_trained(job.folder))
    until(lambda: len(has_trained(job.folder) or ()) > saved, tell=job.output)
    preempt(slurm)
    assert job.finish()["transitions"] == 600
    assert job.field("Restarts") == "2"
    assert [row["updates"] for row in rows(job.folder, "loss/total")] == list(range(2, 151, 2))


@pytest.mark.parametrize("how", ["preempted", "warned"])
def test_a_submitit_sweep_goes_on_after_slurm_takes_its_nodes(slurm, tmp_path, how):
    values = SLOW | ALONE | {"data.total_transitions": 300}
    launcher = ["-m", "hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=2"]
    given = arguments(SMALL | values | {"save_path": "runs", "env.base_seed": "0,1"})
    sweep, runs = slurm.start("frugalzero", *launcher, *given), slurm.home / "runs"
    until(lambda: sweep.poll() is not None or all(has_trained(runs / n) for n in "01"))
    if how == "preempted":
        preempt(slurm)
    else:
        slurm.run("scancel", "--signal=USR2", "--name=frugalzero")
    output, _ = sweep.communicate(timeout=600)
    assert sweep.returncode == 0, output
    for seed in (0, 1):
        assert "Resuming" in (runs / f"{seed}/logs/driver.log").read_text()
        expected = unbroken(tmp_path / f"unbroken{seed}", values | {"env.base_seed": seed})
        assert same(weights(runs / str(seed)), expected)


def test_a_local_submitit_sweep_requeues_a_warned_job_and_reports_a_failed_one(lab):
    values = SLOW | ALONE | {"data.total_transitions": 200, "env.kwargs.raise_at": "3,null"}
    given = arguments(SMALL | values)
    sweep = lab.start("frugalzero", "-m", "hydra/launcher=submitit_local", *given)

    def training():
        return [run for run in lab.home.glob("results/Gym/*/*") if has_trained(run)]

    (run,) = until(training)
    pid = json.loads((run / "logs/roles.json").read_text())[0]["pid"]
    lab.run("sh", "-c", f"kill -USR2 {pid}")
    output, _ = sweep.communicate(timeout=600)
    assert (sweep.returncode, output.splitlines()[-1]) == (1, "1 of 2 jobs failed: #0."), output
    assert "Resuming" in (run / "logs/driver.log").read_text()
    assert summary(run)["transitions"] == 200


def test_the_lock_of_a_dead_node_is_taken_over_and_that_of_a_live_one_is_not(lab):
    values = SMALL | SLOW | ALONE | {"data.total_transitions": 600, "train.save_ckpt_interval": 4}
    first, run = lab.start("frugalzero", *arguments(values), "save_path=run"), lab.home / "run"
    until(lambda: list(run.glob("checkpoints/??????")))
    again = ["frugalzero", "resume=run", "env.kwargs.delay=0"]
    assert "still going on node1" in lab.run(*again, on="node2", status=2)
    # To the file system, a dead node is one that holds its lock and does nothing.
    (holder,) = psutil.Process(first.pid).children()
    holder.suspend()
    second = lab.start(*again, "env.kwargs.delay=0.02", on="node2")
    until(lambda: "Resuming" in (run / "logs/driver.log").read_text())
    for process in (holder, first):  # nsenter stops with its child
        process.send_signal(signal.SIGCONT)
    assert "taken over by a run on node2" in first.communicate(timeout=60)[0]
    output, _ = second.communicate(timeout=300)
    assert second.returncode == 0, output
    assert summary(run)["transitions"] == 600
