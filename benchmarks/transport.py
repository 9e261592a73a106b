"""A 21 MB batch from one process to another: through the object store, or pickled in a file."""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.timing import Figure, rates
from benchmarks.workloads import PONG
from frugalzero.replay.records import Batch
from frugalzero.replay.synthetic import filled_replay
from frugalzero.roles.setup import Setup
from frugalzero.runtime.processes import end_session
from frugalzero.runtime.scratch import private_ray_environment, scratch_folder
from frugalzero.settings.resolve import resolve

CONFIG = resolve({"agent_name": "atari_agent", "train.batch_size": 54, "device": "cpu"}, PONG)


class Source:
    """Answers as the replay's actor does, with one batch that is ready."""

    def __init__(self) -> None:
        self.batch = filled_replay(CONFIG, PONG).sample(CONFIG.train.batch_size)

    def call(self, *_: object) -> Batch:
        return self.batch

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            pickle.dump(self.batch, file, pickle.HIGHEST_PROTOCOL)


def _measure(scratch: Path) -> Iterator[Figure]:
    import ray

    from frugalzero.runtime.crew import start_ray
    from frugalzero.runtime.services import ReplayClient

    start_ray(Setup(CONFIG, PONG, "{}", scratch, time.time()), scratch)
    source, file = ray.remote(Source).options(num_cpus=0).remote(), scratch / "batch.pickle"
    client = ReplayClient(source, 1)

    def use(batch: Batch) -> int:
        batch.frames["image0"].reshape(-1)[::4096].sum()  # touches every page
        return batch.frames["image0"].nbytes

    def shared() -> int:
        return use(*client.batches(1, CONFIG.train.batch_size, 0))

    def pickled() -> int:
        ray.get(source.write.remote(file))
        with file.open("rb") as opened:
            return use(pickle.load(opened))

    ours, theirs = rates(shared, pickled)
    detail = f"{shared() / 1e6:.0f} MB in {1000 / ours:.1f} and {1000 / theirs:.1f} ms"
    yield Figure("batch_vs_file", ours / theirs, ">= 3", detail)
    used = []
    for count in (100, 2000):
        for _ in range(count):
            shared()
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        used.append(sum(process.memory_full_info().pss for process in family))
    detail = f"{used[0] / 1e6:.0f} MB, then {used[1] / 1e6:.0f} MB after 2,000 batches"
    yield Figure("batch_memory_growth", used[1] / used[0], "about 1", detail)


def beside_a_file() -> Iterator[Figure]:
    with scratch_folder() as scratch:
        child = subprocess.Popen(
            [sys.executable, "-m", __name__, scratch],
            env=os.environ | private_ray_environment(scratch),
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            yield from (Figure(*fields) for fields in json.loads(child.communicate()[0]))
        finally:
            end_session(child.pid)


if __name__ == "__main__":
    print(json.dumps(list(_measure(Path(sys.argv[1])))))
