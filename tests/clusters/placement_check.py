"""Starts a GPU run's roles on logical GPUs, and prints where Ray put them.

Another job holds half of one card. No role computes, since the GPUs do not exist.
"""

import json
import socket
import sys
import time
from dataclasses import replace
from pathlib import Path

import ray
from support import set_up

from frugalzero.runtime import crew


class Reporter:
    def work(self, *_):
        return [socket.gethostname(), *map(str, ray.get_gpu_ids())]


if __name__ == "__main__":
    device, ranks = sys.argv[1:]
    setup = set_up(Path.cwd(), 2, ray__address="node1:6379", **{ranks: 2})
    setup = replace(setup, config=replace(setup.config, device=device))
    crew.start_ray(setup, Path.cwd())
    other = ray.remote(Reporter).options(num_cpus=0, num_gpus=0.5).remote()
    found = {"other": ray.get(other.work.remote())}
    crew.WorkerActor = Reporter
    roles = crew.Crew(setup)
    roles.start({name.kind for name in roles.places})
    while len(found) <= len(roles.places):
        found |= {str(name): place for name, place in roles.ended().items()}
        time.sleep(0.2)
    print(json.dumps(found))
