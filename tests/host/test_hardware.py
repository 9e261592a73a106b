import os

import pytest
from support import PIXELS

from frugalzero.errors import Refused
from frugalzero.host import hardware
from frugalzero.host.hardware import Gpus
from frugalzero.settings.resolve import resolve

VERSION_2 = {
    "own": "0::/pod/job\n",
    "pod/cpu.max": "350000 100000\n",
    "pod/memory.max": "max\n",
    "pod/job/cpu.max": "max 100000\n",
    "pod/job/memory.max": "1000000\n",
}
# A container sees its group at the root, under whatever name the host has for it.
VERSION_1 = {
    "own": "4:memory:/docker/1\n1:cpu,cpuacct:/docker/1\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "150000\n",
    "cpu,cpuacct/cpu.cfs_period_us": "50000\n",
    "memory/memory.limit_in_bytes": "1000000\n",
}
UNLIMITED = VERSION_1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """A machine of 64 cores, outside Slurm."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(hardware, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(hardware, "_CGROUPS", tmp_path)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    return tmp_path


@pytest.mark.parametrize(("files", "cores"), [(VERSION_2, 3), (VERSION_1, 3), (UNLIMITED, 64)])
def test_the_tightest_control_group_counts(groups, files, cores):
    for name, text in files.items():
        (groups / name).parent.mkdir(parents=True, exist_ok=True)
        (groups / name).write_text(text)
    assert (hardware.cores(), hardware.memory()) == (cores, 1_000_000)


def test_slurms_limits_count_where_nothing_enforces_them(groups, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "10")
    assert (hardware.cores(), hardware.memory()) == (4, 40 << 20)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "30")
    assert hardware.memory() == 30 << 20


def test_a_clusters_gpus_decide_and_not_this_machines():
    def on(gpus, **values):
        return resolve({"ray.address": "head:1"} | values, PIXELS, gpus=lambda: gpus)

    config = on(Gpus(8, 2, 1, ("A",), bfloat16=True), **{"ddp.training_size": 2})
    train = config.train
    assert (config.device, train.precision) == ("cuda:0", "bfloat16")
    with pytest.raises(Refused, match="0 free of 8"):
        on(Gpus(8, 0, 1, (), False))
    with pytest.raises(Refused, match=r"Use ddp\.training_size=2"):
        on(Gpus(8, 2, 1, (), False), **{"ddp.world_size": 2})
