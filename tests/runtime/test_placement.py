from collections import Counter
from dataclasses import replace

from support import configure

from frugalzero.roles.messages import Name
from frugalzero.runtime.placement import Node, place_roles

WORKERS = [Name("data", number) for number in range(7)]


def on_gpus(cards, device="cuda", **changes):
    nodes = [Node("a", 8, 0), Node("b", 8, 0), Node("c", 8, 0)]
    return place_roles(replace(configure(**changes), device=device), WORKERS, nodes, cards)


def test_workers_follow_the_cores():
    places = place_roles(configure(ray__address="a:1"), WORKERS, [Node("a", 3, 0), Node("b", 6, 0)])
    assert Counter(place.node for place in places.values()) == {"a": 2, "b": 6}


def test_a_head_without_cores_gets_no_rank_and_no_worker():
    places = place_roles(configure(ray__address="a:1"), WORKERS, [Node("a", 0, 0), Node("b", 6, 0)])
    assert {place.node for place in places.values()} == {"b"}


def test_local_ranks_get_a_gpu_each_and_workers_begin_with_the_rest():
    devices = [place.device for place in on_gpus("aaa", ddp__world_size=2).values()]
    assert devices[:4] == ["cuda:0", "cuda:1", "cuda:2", "cuda:0"]


def test_from_a_numbered_gpu_on_the_run_takes_one_for_each_rank():
    places = on_gpus("aa", "cuda:1", ddp__world_size=2)
    assert {place.device for place in places.values()} == {"cuda:1", "cuda:2"}


def test_on_a_cluster_every_role_goes_to_a_card_that_the_run_holds():
    places = on_gpus("bcc", ray__address="a:1", ddp__training_size=2)
    assert [(place.node, place.card) for place in places.values()] == 3 * [
        ("b", 0),
        ("c", 1),
        ("c", 2),
    ]
    assert {place.device for place in places.values()} == {"cuda"}
