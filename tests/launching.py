"""Runs `main.py` as a user would, and keeps track of every process that it starts."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from support import ROOT, SMALL, arguments, dotted

from frugalzero.runtime.processes import end_session
from frugalzero.runtime.scratch import private_ray_environment, scratch_folder

_LOOPBACK_UP = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))
print(flush=True)
sys.stdin.read()
"""
_TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster()
for extra in ({"include_dashboard": False, "temp_dir": sys.argv[1]}, {}):
    cluster.add_node(num_cpus=2, object_store_memory=200_000_000, **extra)
print(cluster.address, flush=True)
sys.stdin.read()
"""


class Network:
    """A network namespace with loopback alone and no route out, where the system allows one."""

    def __init__(self):
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        self.prefix, self.holder = [], None
        with suppress(FileNotFoundError):
            command = ["unshare", "--net", *user, sys.executable, "-c", _LOOPBACK_UP]
            self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            if self.holder.stdout.readline():
                as_user = ["--user", "--preserve-credentials"] if user else []
                self.prefix = ["nsenter", f"--target={self.holder.pid}", "--net", *as_user]

    def close(self):
        if self.holder:
            self.holder.communicate()

    def _table(self, name):
        path = Path(f"/proc/{self.holder.pid}/net/{name}")
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def listening(self):
        """The address of each listening socket, in the kernel's hexadecimal."""
        sockets = self._table("tcp")[1:] + self._table("tcp6")[1:]
        return [fields[1].partition(":")[0] for fields in sockets if fields[3] == "0A"]

    def attempts_to_leave(self):
        names, counts = self._table("snmp")[:2]
        sixes = sum(int(count) for name, count in self._table("snmp6") if name == "Ip6OutNoRoutes")
        return int(counts[names.index("OutNoRoutes")]) + sixes


@contextmanager
def two_nodes(network):
    """A real cluster of two nodes. Yields its address, its process, and what joining it needs."""
    with scratch_folder() as scratch:
        private = private_ray_environment(scratch)
        (scratch / "ray").mkdir()
        cluster = subprocess.Popen(
            [*network.prefix, sys.executable, "-c", _TWO_NODES, scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | private,
            text=True,
            start_new_session=True,
        )
        try:
            address = cluster.stdout.readline().strip()
            assert address
            yield address, cluster, private
        finally:
            end_session(cluster.pid)
            cluster.communicate()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


class Launched:
    def __init__(self, network, folder, values, prefix=(), flags=(), environment=None, cwd=None):
        self.folder, self.seen = folder, set()
        self.log = folder.with_name(f"{folder.name}-{time.monotonic_ns()}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [
                    *network.prefix,
                    *prefix,
                    sys.executable,
                    ROOT / "main.py",
                    *flags,
                    *arguments(values),
                ],
                stdout=log,
                stderr=log,
                cwd=cwd,
                env=os.environ | (environment or {}),
                start_new_session=True,
            )
        self.driver = psutil.Process(self.process.pid)

    @property
    def output(self):
        return self.log.read_text()

    @property
    def running(self):
        with suppress(psutil.Error):
            self.seen |= set(self.driver.children(recursive=True))
        return self.process.poll() is None

    def roles(self):
        with suppress(FileNotFoundError):
            return {r["role"]: r for r in json.loads((self.folder / "logs/roles.json").read_text())}
        return {}

    def role(self, name):
        """The role's live process, if it is one of this run's."""
        pid = self.roles().get(name, {}).get("pid")
        return next((p for p in self.seen if p.pid == pid and alive(p)), None)

    def updates(self):
        with suppress(FileNotFoundError):
            lines = (self.folder / "metrics.jsonl").read_text().split("\n")[:-1]
            return max((json.loads(line)["updates"] for line in lines), default=0)
        return 0

    def until(self, condition, seconds=240):
        deadline = time.monotonic() + seconds
        while True:
            running = self.running
            if found := condition():
                return found
            assert running, f"The run ended too early:\n{self.output}"
            assert time.monotonic() < deadline, f"Nothing happened in {seconds} s:\n{self.output}"
            time.sleep(0.2)

    def end(self, seconds=300):
        """The exit status, once all of the run's processes are gone too."""
        self.until(lambda: not self.running, seconds)
        deadline = time.monotonic() + 30
        while left := [process for process in self.seen if alive(process)]:
            assert time.monotonic() < deadline, f"Left behind: {left}"
            time.sleep(0.1)
        return self.process.returncode

    def close(self):
        if self.running:
            self.process.kill()
        self.process.wait()
        for process in self.seen:
            with suppress(psutil.Error):
                process.kill()


def small(folder, **changes):
    return SMALL | {"save_path": folder} | dotted(changes)
