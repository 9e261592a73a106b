"""Which node, device and threads each role gets."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from frugalzero.errors import Refused
from frugalzero.roles.messages import Name
from frugalzero.settings.schema import Config

_RANK_SHARE = 0.6  # of a GPU: more than half, so that no two ranks meet on one


class Node(NamedTuple):
    id: str
    cores: int
    gpus: int


class Place(NamedTuple):
    node: str
    device: str
    threads: int
    gpu_share: float = 0.0  # reserved on a cluster, where Ray then picks the GPU


def place_roles(
    config: Config, workers: Sequence[Name], nodes: Sequence[Node]
) -> dict[Name, Place]:
    """The first node is the driver's. It keeps rank 0 and all spawned ranks.

    No role reserves a CPU: on a small machine such actors would wait for ever.
    """
    use_gpus, local = config.device != "cpu", config.ray.address is None
    first_gpu = int(config.device.partition(":")[2] or 0)
    spawned = config.ddp.training_size == 1 and config.ddp.world_size > 1
    load = Counter({nodes[0].id: 1})  # the replay, the storage and the watchdog
    ranks_on: Counter[str] = Counter()

    def least_loaded(choices: Sequence[Node], threads: int) -> Node:
        node = min(choices, key=lambda node: (load[node.id] + threads) / max(1, node.cores))
        load[node.id] += threads
        return node

    places = {}
    for rank in range(config.ddp.ranks):
        choices = nodes[:1] if rank == 0 or spawned else nodes
        choices = [node for node in choices if not use_gpus or ranks_on[node.id] < node.gpus]
        if not choices:
            raise Refused(f"Trainer rank {rank} finds no free GPU. Lower ddp.training_size.")
        node = least_loaded(choices, config.threads)
        ranks_on[node.id] += 1
        place = Place(node.id, "cpu", config.threads)
        if use_gpus and (local or spawned):
            place = place._replace(device=f"cuda:{first_gpu + rank}")
        elif use_gpus:
            place = place._replace(device="cuda", gpu_share=_RANK_SHARE)
        places[Name("trainer", rank)] = place

    spare = {node.id: max(0, node.cores - load[node.id]) for node in nodes}
    chosen = {name: least_loaded(nodes, 1) for name in workers}
    for node in nodes:
        guests = [name for name, host in chosen.items() if host == node]
        for turn, name in enumerate(guests):
            place = Place(
                node.id, "cpu", max(1, min(config.threads, spare[node.id] // len(guests)))
            )
            if use_gpus and local:
                cards = config.ddp.ranks if ":" in config.device else node.gpus
                after_ranks = first_gpu + (config.ddp.ranks + turn) % cards
                place = place._replace(device=f"cuda:{after_ranks}")
            elif use_gpus and node.gpus:
                share = (
                    math.floor(1000 * (1 - _RANK_SHARE) / math.ceil(len(guests) / node.gpus)) / 1000
                )
                place = place._replace(device="cuda", gpu_share=share)
            places[name] = place
    return places
