from collections import Counter
from dataclasses import replace

import pytest
from support import configure

from frugalzero.errors import Refused
from frugalzero.roles.messages import Name
from frugalzero.runtime.placement import Node, place_roles

WORKERS = [Name("data", number) for number in range(7)]


def on_gpus(nodes, **changes):
    return place_roles(replace(configure(**changes), device="cuda"), WORKERS, nodes)


def test_workers_follow_the_cores():
    places = place_roles(configure(ray__address="a:1"), WORKERS, [Node("a", 3, 0), Node("b", 6, 0)])
    assert Counter(place.node for place in places.values()) == {"a": 2, "b": 6}


def test_local_ranks_get_a_gpu_each_and_workers_begin_with_the_rest():
    places = on_gpus([Node("a", 8, 3)], ddp__world_size=2)
    devices = [place.device for place in places.values()]
    assert devices[:4] == ["cuda:0", "cuda:1", "cuda:2", "cuda:0"]


def test_from_a_numbered_gpu_on_the_run_takes_one_for_each_rank():
    config = replace(configure(ddp__world_size=2), device="cuda:1")
    places = place_roles(config, WORKERS, [Node("a", 8, 8)])
    assert {place.device for place in places.values()} == {"cuda:1", "cuda:2"}


def test_on_a_cluster_the_shares_fit_each_nodes_gpus():
    nodes = [Node("a", 8, 1), Node("b", 8, 0), Node("c", 8, 1)]
    places = on_gpus(nodes, ray__address="a:1", ddp__training_size=2)
    assert [places[Name("trainer", rank)].node for rank in (0, 1)] == ["a", "c"]
    for node in nodes:
        here = [place for place in places.values() if place.node == node.id]
        assert {place.device for place in here} == {"cuda" if node.gpus else "cpu"}
        assert 0.9 * node.gpus <= sum(place.gpu_share for place in here) <= node.gpus
    with pytest.raises(Refused, match="rank 2 finds no free GPU"):
        on_gpus(nodes, ray__address="a:1", ddp__training_size=4)
