"""What the replay and the storage spend on an update of `atari`, as the GPUs that they serve grow.

Both are the real actors. The ranks and workers are threads that make the real calls, with data and
weights of the real size, and compute nothing. Each GPU has a rank and two reanalyze workers.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import Figure
from benchmarks.workloads import PONG
from frugalzero.model.network import Network
from frugalzero.replay.records import Reader
from frugalzero.replay.synthetic import episode
from frugalzero.roles import messages as m
from frugalzero.roles.setup import Setup
from frugalzero.runtime.processes import end_session
from frugalzero.runtime.scratch import private_ray_environment, scratch_folder
from frugalzero.settings.resolve import resolve
from frugalzero.settings.sections import for_network

GPUS = (1, 8, 64)
FIRST, LAST = 100, 500  # the updates between which costs are counted
SETTINGS = {
    "agent_name": "atari_agent",
    "device": "cpu",
    "train.start_transitions": 2100,
    "train.eval_n_episode": 0,
    "train.save_ckpt_seconds": 1e6,
    "reanalyze.searches_per_update": 250,  # as half-way through a run
}


class Idlers:
    def __init__(self, setup: Setup, storage: object, replay: object) -> None:
        self.setup, self.storage, self.replay = setup, storage, replay
        self.weights = Network(for_network(setup.config), PONG).weights()
        self.in_step = threading.Barrier(setup.config.ddp.ranks)  # as gradients keep the ranks
        self.warmed_up, self.filled = threading.Event(), threading.Event()

    def reader(self, name: m.Name) -> Reader:
        return Reader(str(name), str(name), self.setup.pool_rows)

    def play(self, name: m.Name) -> None:
        from frugalzero.runtime.services import ReplayClient, received

        client, result = ReplayClient(self.replay, self.setup.chunk), None
        while grant := received(self.storage.exchange.remote(name, 0, result, 0.0)):
            result = self._answer(name, grant, client, self.reader(name))

    def _answer(self, name: m.Name, grant: m.Grant, client: object, reader: Reader) -> m.Result:
        config, rng = self.setup.config, np.random.default_rng(0)
        weights = self.weights if name.number == 0 else None
        match grant:
            case m.Begin():
                return m.Trained(weights, weights)
            case m.Collect():
                return m.Collected(episode(config, PONG, grant.transitions, rng), {}, [], {}, [], 0)
            case m.Reanalyze():
                ids = client.claim_oldest(grant.searches, reader).ids
                tiny = replace(PONG, parts=())
                client.write_targets(ids, episode(config, tiny, len(ids), rng).targets, 0)
                return m.Reanalyzed()
        self.warmed_up.set()
        self.filled.wait()
        size = config.train.batch_size // config.ddp.ranks
        ids = np.concatenate(
            [batch.ids for batch in client.batches(grant.updates, size, 0, reader)]
        )
        self.in_step.wait()
        client.update_priorities(ids, np.ones(len(ids), np.float32))
        return m.Trained(
            weights if grant.publish else None, weights if grant.publish_target else None
        )


def _measure(scratch: Path, gpus: int) -> list[float]:
    """Milliseconds of CPU for an update: the storage's, and the replay's."""
    import ray

    from frugalzero.runtime.crew import start_ray
    from frugalzero.runtime.driver import REPLAY, STORAGE
    from frugalzero.runtime.roles import worker_names
    from frugalzero.runtime.services import ReplayActor, StorageActor

    config = replace(resolve(SETTINGS | {"ddp.training_size": gpus}, PONG), device="cuda")
    setup = Setup(config, PONG, "{}", scratch, time.time(), 2 * gpus, pool_rows=2 * config.capacity)
    start_ray(setup, scratch)
    names = [*(m.Name("trainer", rank) for rank in range(gpus)), *worker_names(setup)]
    options = {"name": str(STORAGE), "max_concurrency": 3 * len(names) + 8}
    storage = ray.remote(StorageActor).options(num_cpus=0, **options).remote(setup)
    replay = ray.remote(ReplayActor).options(num_cpus=0).remote(setup)
    ray.get(storage.start.remote(replay))
    idlers = Idlers(setup, storage, replay)
    for name in names:
        threading.Thread(target=idlers.play, args=(name,), daemon=True).start()
    # Over a whole run a reader is sent each frame once, so it starts with the warm-up's.
    idlers.warmed_up.wait()
    for name in names:
        ray.get(replay.call.remote("sample", 2000, 0, idlers.reader(name)))
    idlers.filled.set()

    pids, marks = {}, []
    for mark in (FIRST, LAST):
        updates = 0
        while updates < mark or len(pids) < 2:
            reports, status, _ = ray.get(storage.status.remote(0.25))
            pids |= {report.name: report.place["pid"] for report in reports}
            updates = status.progress.updates if status else updates
        spent = [sum(psutil.Process(pids[name]).cpu_times()[:2]) for name in (STORAGE, REPLAY)]
        marks.append(np.array([updates, *spent]))
    updates, *spent = marks[1] - marks[0]
    return [1000 * seconds / updates for seconds in spent]


def shared_roles() -> Iterator[Figure]:
    for gpus in GPUS:
        with scratch_folder() as scratch:
            child = subprocess.Popen(
                [sys.executable, "-m", __name__, scratch, str(gpus)],
                env=os.environ | private_ray_environment(scratch),
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
            try:
                costs = json.loads(child.stdout.readline())
            finally:
                end_session(child.pid)
        for role, cost in zip(("storage", "replay"), costs, strict=True):
            yield Figure(f"{role}_ms_{gpus}_gpus", cost, "", "of CPU for an update of atari")


if __name__ == "__main__":
    print(json.dumps(_measure(Path(sys.argv[1]), int(sys.argv[2]))), flush=True)
