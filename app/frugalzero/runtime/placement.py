"""Which node, device and threads each role gets."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from frugalzero.roles.messages import Name
from frugalzero.settings.schema import Config


class Node(NamedTuple):
    id: str
    cores: int
    gpus: int


class Place(NamedTuple):
    node: str
    device: str
    threads: int
    card: int | None = None  # of the run's GPUs


def spawns_ranks(config: Config) -> bool:
    """On a cluster only an actor can be given a reserved GPU."""
    reserves = config.ray.address and config.device != "cpu"
    return config.ddp.training_size == 1 and config.ddp.world_size > 1 and not reserves


def place_roles(
    config: Config, workers: Sequence[Name], nodes: Sequence[Node], cards: Sequence[str] = ()
) -> dict[Name, Place]:
    """The first node is the driver's. `cards` has the node of each GPU that the run holds.

    No role reserves a CPU: on a small machine such actors would wait for ever.
    """
    ranks = [Name("trainer", rank) for rank in range(config.ddp.ranks)]
    load = Counter({nodes[0].id: 1})  # the replay, the storage and the watchdog
    working = [node for node in nodes if node.cores] or nodes  # a head may offer no cores
    places: dict[Name, Place] = {}
    for turn, name in enumerate([*ranks, *workers]):
        threads = config.threads if name in ranks else 1
        if cards:
            card = turn % len(cards)
            place = Place(cards[card], _device(config, card), threads, card)
        else:
            if name in ranks and spawns_ranks(config):
                node = nodes[0]
            elif turn == 0:
                node = working[0]  # beside the replay, if it can be
            else:
                node = min(working, key=lambda n: (load[n.id] + threads) / max(1, n.cores))
            place = Place(node.id, "cpu", threads)
        load[place.node] += threads
        places[name] = place

    for node in nodes:
        guests = [name for name in workers if places[name].node == node.id]
        for name in guests:
            share = (node.cores - load[node.id] + len(guests)) // len(guests)
            places[name] = places[name]._replace(threads=max(1, min(config.threads, share)))
    return places


def _device(config: Config, card: int) -> str:
    if config.ray.address:
        return "cuda"  # Ray shows the role its own GPU alone
    return f"cuda:{int(config.device.partition(':')[2] or 0) + card}"
