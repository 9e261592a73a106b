"""A cluster that `ray start` made, whose head has neither cores nor GPUs to offer."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT, SMALL, TOYS, arguments, summary

pytestmark = pytest.mark.clusters

JOINING = SMALL | {"ray.address": "node1:6379", "save_path": "run"}
NO_DASHBOARD = ["--include-dashboard=false"]


def test_a_submitted_job_joins_its_cluster_and_keeps_its_run_folder(lab):
    lab.start_ray()
    (project := lab.folder / "project").mkdir()
    shutil.copy(TOYS, project / "mine.py")
    given = arguments(SMALL | {"env.factory": "mine.py:masked"})
    dashboard = {"RAY_API_SERVER_ADDRESS": "http://127.0.0.1:8265"}
    lab.run("sh", ROOT / "examples/ray_job.sh", *given, cwd=project, environment=dashboard)
    (folder,) = lab.home.glob("results/Gym/mine/*")
    assert summary(folder)["status"] == "finished"
    hosts = {r["role"]: r["host"] for r in json.loads((folder / "logs/roles.json").read_text())}
    assert (hosts["storage"], hosts["trainer_0"], hosts["data_0"]) == ("node1", "node2", "node2")


def test_gpus_are_counted_and_tried_where_they_are(lab):
    lab.start_ray(NO_DASHBOARD, ["--num-gpus=3"])
    many = JOINING | {"device": "cuda", "ddp.training_size": 4}
    assert "the cluster has 3 free of 3" in lab.run("frugalzero", *arguments(many), status=2)
    # These GPUs are only logical, so the trial on one fails, and the run says so.
    large = JOINING | {"device": "auto", "env.factory": f"{TOYS}:two_parts", "train.compile": False}
    output = lab.run("frugalzero", *arguments(large))
    assert "on cuda:0" in output
    assert "The GPU cannot make an update" in output
    assert "CUDA" in output or "NVIDIA" in output


@pytest.mark.parametrize(
    ("device", "ranks", "cards"),
    [("cuda:0", "ddp__world_size", 2), ("cuda", "ddp__training_size", 3)],
)
def test_ranks_get_a_free_card_each_and_workers_spread_over_the_runs(lab, device, ranks, cards):
    lab.start_ray(NO_DASHBOARD, ["--num-gpus=4"])
    script, paths = Path(__file__).with_name("placement_check.py"), {"PYTHONPATH": ROOT / "tests"}
    output = lab.run("python", script, device, ranks, environment=paths, stderr=subprocess.DEVNULL)
    found = {role: tuple(place) for role, place in json.loads(output.splitlines()[-1]).items()}
    other = found.pop("other")
    assert {host for host, _ in found.values()} == {"node2"}
    assert found["trainer_0"] != found["trainer_1"]
    assert other not in found.values()
    assert len({place for role, place in found.items() if "trainer" not in role}) == cards


def test_a_role_that_ray_kills_for_memory_is_said_to_have_been(lab):
    lab.start_ray(NO_DASHBOARD, RAY_memory_usage_threshold="0.001")
    given = arguments(JOINING | {"watchdog.max_restarts": 0})
    output = lab.run("frugalzero", *given, status=1)
    assert "died. Ray says: " in output
    assert "low on memory" in output, output
