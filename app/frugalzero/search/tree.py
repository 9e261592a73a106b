"""Tree search over any model: select a wave of edges, expand them in one call, and back up."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from frugalzero.search.gumbel import Gumbel
from frugalzero.search.nodes import NODE, Tree, backward
from frugalzero.search.puct import Puct
from frugalzero.settings.schema import MctsSettings
from frugalzero.spec import Array


class Wave(NamedTuple):
    """Edges to expand, ordered by root. Root i is node i; these become nodes start, start + 1..."""

    start: int
    parent: Array  # [edges] node
    action: Array  # [edges]
    depth: Array  # [edges] of the new node


class Expansion(NamedTuple):
    reward: Array  # [edges] float32
    value: Array  # [edges] float32
    logits: Array | None  # [edges, actions]; None for equal priors
    side: Array | None = None  # [edges] in a game: 1 where the root's player moves next, else -1


class Outcome(NamedTuple):
    action: Array  # [roots]
    policy: Array  # [roots, actions]
    value: Array  # [roots]
    visits: Array  # [roots, actions]


def gumbel_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return -np.log(rng.standard_exponential(shape))  # several times faster than `rng.gumbel`


def search(
    expand: Callable[[Wave], Expansion],
    logits: Array,  # [roots, actions], -inf where illegal
    value: Array,  # [roots] float32
    gumbel: Array,  # [roots, actions] float64
    settings: MctsSettings,
    discount: float,
    branching: int | None = None,  # actions of a node below the root, if not the root's
    greedy: bool = False,  # the value is that of the chosen action, not the mean over all visits
) -> Outcome:
    count, actions = logits.shape
    size = count * (settings.num_simulations + 1)
    nodes, edges = np.empty(size, NODE), np.empty((3, size), np.int64)
    tree = Tree(nodes, np.empty((size, actions), np.float32), edges)
    tree.logits[:count] = logits
    kind = Puct if settings.algorithm == "puct" else Gumbel
    policy = kind(tree, value, gumbel, settings, discount, min(branching or actions, actions))
    start = count
    while start < size:
        end = policy.select(start)
        found = expand(Wave(start, edges[0, start:end], edges[1, start:end], edges[2, start:end]))
        tree.logits[start:end] = 0 if found.logits is None else found.logits
        if found.side is not None:
            nodes["side"][start:end] = found.side
        backward(nodes, found.reward, found.value, discount, start)
        start = end
    outcome = Outcome(*policy.summarise())
    if greedy:
        first = nodes[count:][edges[2, count:] == 1]
        chosen = first[first["action"] == outcome.action[first["parent"]]]
        outcome.value[chosen["parent"]] = chosen["reward"] + discount * chosen["mean"]
    return outcome
