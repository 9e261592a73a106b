"""Gumbel search over any model: one model call for each round of sequential halving."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from frugalzero.search import kernels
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
) -> Outcome:
    count, actions = logits.shape
    size = count * (settings.num_simulations + 1)
    candidates = min(settings.num_top_actions, actions)
    rule = (
        discount,
        settings.c_visit,
        settings.c_scale,
        settings.value_minmax_delta,
        settings.num_simulations,
        min(branching or actions, actions),
        candidates if settings.waves else 1,
    )
    rules = np.array([rule], kernels.RULES)
    nodes, roots = np.empty(size, kernels.NODE), np.empty(count, kernels.ROOT)
    ranking = np.empty((count, candidates), kernels.CANDIDATE)
    edges = np.empty((3, size), np.int64)
    table = np.empty((size, actions), np.float32)
    table[:count] = logits
    kernels.initialise(nodes, roots, ranking, table, value, gumbel, rules)
    start = count
    while start < size:
        end = kernels.select(nodes, roots, ranking, table, edges, rules, start)
        found = expand(Wave(start, edges[0, start:end], edges[1, start:end], edges[2, start:end]))
        table[start:end] = 0 if found.logits is None else found.logits
        kernels.back_up(nodes, found.reward, found.value, rules, start)
        start = end
    return Outcome(*kernels.summarise(nodes, roots, ranking, table, rules))
