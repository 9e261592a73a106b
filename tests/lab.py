"""Two nodes with Slurm on them. Each has a name, an address, processes and a /tmp of its own.

They are namespaces of this machine, wired to each other and to nothing else. Needs root.
"""

import secrets
import subprocess
import sys
import time
from pathlib import Path

import psutil
from support import ROOT

from frugalzero.runtime.scratch import USERS_HOME

ADDRESSES = {"node1": "10.77.0.1", "node2": "10.77.0.2"}

_BOOT = """
set -e
name=$1 lab=$2; shift 2
hostname "$name"
ip link set lo up
mount --bind "$lab/hosts" /etc/hosts
for shared in "$@"; do
    mkdir -p "$lab/../$name$shared"
    mount --bind "$shared" "$lab/../$name$shared"
done
mount --rbind "$lab/../$name/tmp" /tmp
echo up
read -r _
"""
_SLURM = """
ClusterName=lab
SlurmctldHost=node1
AuthInfo=socket={lab}/munge.socket,cred_expire=5
StateSaveLocation={lab}/state
SlurmdSpoolDir={lab}/spool-%n
SlurmctldPidFile={lab}/slurmctld.pid
SlurmdPidFile={lab}/%n.pid
SlurmctldLogFile={lab}/slurmctld.log
SlurmdLogFile={lab}/%n.log
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
DefMemPerCPU=2000
NodeName=node[1-2] CPUs=2 RealMemory=6000
PartitionName=usual Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


def until(condition, seconds=400, tell=str):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, tell()
        time.sleep(0.5)
    return found


class Lab:
    """`folder` is the file system that the nodes share, with the checkout and its Python."""

    def __init__(self, parent):
        self.folder, self._machines, self._started = parent / "shared", {}, []
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        lines = [f"{address} {name}\n" for name, address in ADDRESSES.items()]
        (self.folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(self.home),
            "SLURM_CONF": str(self.folder / "slurm.conf"),
        }
        needed = (self.folder, ROOT, Path(sys.prefix), Path(sys.base_prefix))
        shared = [path for path in needed if path.is_relative_to("/tmp")]
        for name in ADDRESSES:
            (parent / name / "tmp").mkdir(parents=True)
            apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
            self._machines[name] = machine = subprocess.Popen(
                [*apart, "bash", "-c", _BOOT, "boot", name, self.folder, *shared],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=self.environment,
            )
            assert machine.stdout.readline() == b"up\n"
        wire = f"ip link add eth0 type veth peer name eth0 netns {self._first('node2')}"
        outside = ["nsenter", f"--target={self._first('node1')}", "--net"]
        subprocess.run([*outside, *wire.split()], env=self.environment, check=True)
        for name, address in ADDRESSES.items():
            self.run("sh", "-c", f"ip addr add {address}/24 dev eth0; ip link set eth0 up", on=name)

    def _first(self, name):
        return psutil.Process(self._machines[name].pid).children()[0].pid

    def start(self, *command, on="node1", cwd=None, environment=(), **options):
        enter = ["nsenter", f"--target={self._first(on)}", "--net", "--uts", "--pid", "--mount"]
        process = subprocess.Popen(
            [*enter, "env", f"--chdir={cwd or self.home}", *map(str, command)],
            env=self.environment | dict(environment),
            stdin=subprocess.DEVNULL,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options,
        )
        self._started.append(process)
        return process

    def run(self, *command, status=0, **options):
        process = self.start(*command, **options)
        output, _ = process.communicate(timeout=600)
        assert process.returncode == status, output
        return output

    def start_slurm(self):
        lab, key = self.folder, self.folder / "munge.key"
        (lab / "slurm.conf").write_text(_SLURM.format(lab=lab))
        key.write_bytes(secrets.token_bytes(128))
        key.chmod(0o600)
        files = [f"--{kind}-file={lab}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        self.run("munged", "--force", f"--socket={lab}/munge.socket", *files)
        self.run("slurmctld")
        for name in ADDRESSES:
            self.run("slurmd", on=name)
        until(lambda: self.run("sinfo", "-hp", "usual", "-o", "%D %T") == "2 idle\n", 60)

    def start_ray(self, head=(), worker=(), **variables):
        """A head with no cores to offer on node1, as clusters usually have, and a worker node."""
        scratch = Path("/tmp/ray-home")
        self.environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        self.environment["RAY_USAGE_STATS_ENABLED"] = "0"
        private = {"HOME": str(scratch), USERS_HOME: str(self.home), "RAY_worker_niceness": "0"}
        for name, options, more in (
            ("node1", ["--head", "--num-cpus=0", *head], {}),
            ("node2", ["--address=node1:6379", "--num-cpus=2", *worker], variables),
        ):
            # Without this file in its HOME, Ray probes the cloud providers' metadata addresses.
            remedy = f"mkdir {scratch} && echo {{}} > {scratch}/ray_bootstrap_config.yaml"
            self.run("sh", "-c", remedy, on=name)
            options += [f"--node-ip-address={ADDRESSES[name]}", "--object-store-memory=500000000"]
            with (self.folder / f"ray-{name}.log").open("w") as log:
                self.run("ray", "start", *options, on=name, environment=private | more, stdout=log)

    def close(self):
        """A node's processes all end with its first."""
        for machine in self._machines.values():
            machine.communicate(b"\n")
        for process in self._started:
            with process:
                process.kill()
