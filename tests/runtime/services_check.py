"""The replay server and a remote trainer on a real Ray. Run by `test_services.py`."""

import copy
import re
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import ray
from support import TOYS, same, set_up
from updates import play, workload

from frugalzero.errors import RunFailed
from frugalzero.replay.synthetic import episode
from frugalzero.runtime.crew import start_ray
from frugalzero.runtime.driver import REPLAY, STORAGE
from frugalzero.runtime.services import ReplayActor, ReplayClient, StorageActor, connect


def wait_until_stored(holds):
    """For the bytes in the object store, as Ray's own dump of its state gives them."""
    dump, deadline = Path(sys.argv[1], "session_latest/logs/debug_state.txt"), time.monotonic() + 30
    while True:
        found = dump.exists() and re.search(r"pinned objects size: (\d+)", dump.read_text())
        if found and holds(int(found[1])):
            return
        assert time.monotonic() < deadline, found
        time.sleep(0.2)


@ray.remote(num_cpus=0)
class Remote:
    def play(self, *job):
        import torch

        torch.set_num_threads(1)
        return play(*job)

    def hold_batches(self):
        self.client = ReplayClient(connect(REPLAY, 10), 1)
        self.held = self.client.batches(1, 512, 0)
        ray.wait([self.client._ahead])


def check_the_replay_server(setup):
    with pytest.raises(RunFailed, match=r"replay did not appear within 0\.3 s"):
        connect(REPLAY, 0.3)
    started = []

    def start(name, kind):
        started.append(ray.remote(kind).options(name=str(name), num_cpus=0).remote(setup))

    start(STORAGE, StorageActor)
    threading.Timer(0.5, start, (REPLAY, ReplayActor)).start()
    client = ReplayClient(connect(REPLAY, 60), 2)
    shipment = episode(setup.config, setup.spec, 50, np.random.default_rng(0))
    assert [client.add(shipment, 0), client.add(shipment, 0)] == [0, 50]
    for batch in client.batches(2, 512, 0):
        for name, frames in batch.frames.items():
            after = frames[:, setup.config.env.n_stack]
            assert np.array_equal(after, shipment.observation[name][batch.ids % 50])
            assert not frames.flags.writeable  # a view of the object store, and no copy
    return started


def check_a_remote_trainer_and_its_batches():
    config, spec, batches = workload("state")
    first = Remote.remote()
    whole, early = (
        copy.deepcopy(ray.get(first.play.remote(config, spec, b))) for b in (batches, batches[:3])
    )
    wait_until_stored(lambda size: size == 0)
    ray.get(first.hold_batches.remote())
    wait_until_stored(lambda size: size > 1_000_000)
    ray.kill(first)
    wait_until_stored(lambda size: size == 0)
    late = ray.get(Remote.remote().play.remote(config, spec, batches[3:], early[1]))
    assert early[0] + late[0] == whole[0]
    assert same(late[1], whole[1])


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    setup = set_up(scratch, env__factory=f"{TOYS}:two_parts")
    start_ray(setup, scratch)
    actors = check_the_replay_server(setup)
    check_a_remote_trainer_and_its_batches()
    print("held", flush=True)
