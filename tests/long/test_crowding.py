"""Part of `make chaos`: runs that are short of cores, or share them."""

import os

import pytest
from launching import small
from support import summary

pytestmark = pytest.mark.chaos


def test_sixteen_workers_make_progress_on_one_core(tmp_path, launch):
    folder, core = tmp_path / "run", str(min(os.sched_getaffinity(0)))
    values = small(folder, actors__data_worker=16, actors__batch_worker=10, data__sync=True)
    run = launch(folder, values | {"data.total_transitions": 403}, prefix=["taskset", "-c", core])
    assert run.end(900) == 0, run.output
    assert (summary(folder)["transitions"], summary(folder)["updates"]) == (403, 100)
    assert "data_15" in run.roles()


def test_a_small_dev_shm_is_enough(tmp_path, launch):
    mount = 'mount -t tmpfs -o size=16m tmpfs /dev/shm && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    run = launch(tmp_path / "run", small(tmp_path / "run"), prefix=prefix)
    assert run.end() == 0, run.output


def test_two_runs_started_together_do_not_meet(tmp_path, launch):
    values = small(None, ddp__world_size=2)
    runs = [
        launch(tmp_path / str(n), values | {"ddp.training_size": n}, cwd=tmp_path) for n in (1, 2)
    ]
    assert [run.end(600) for run in runs] == [0, 0], [run.output for run in runs]
    folders = list(tmp_path.glob("results/Gym/CartPole-v1/*"))
    assert [summary(folder)["updates"] for folder in folders] == [30, 30]
    assert sorted(len(list(folder.glob("logs/trainer_*"))) for folder in folders) == [2, 4]


def test_each_job_of_a_sweep_has_its_own_ray(tmp_path, launch):
    values = small(tmp_path / "sweep", ddp__world_size="2,1", wandb__mode="offline")
    run = launch(tmp_path / "sweep", values, flags=["-m"])
    assert run.end() == 0, run.output
    for job in "01":
        assert summary(tmp_path / "sweep" / job)["updates"] == 30
        assert len(list((tmp_path / "sweep" / job).glob("wandb/offline-run-*"))) == 1
