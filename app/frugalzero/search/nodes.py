"""The tree that both searches grow, as flat arrays that Numba walks.

All trees of a batch share one array of nodes. The roots come first, and each wave's new nodes
follow as one block, so that the model can store their latents with a slice.
"""

import math
from typing import NamedTuple

import numpy as np

from frugalzero.compiler.jit import inline, kernel
from frugalzero.spec import Array

NODE = np.dtype(
    [
        ("value", "f8"),  # the network's
        ("mean", "f8"),  # of the returns backed up through the node
        ("reward", "f8"),  # on the way in
        ("prior", "f8"),  # exp(its logit - its parent's best logit)
        ("mass", "f8"),  # that same measure summed over the node's own actions; 0 until needed
        ("top", "f4"),  # its best logit
        ("side", "f4"),  # -1 where the root's opponent moves, who wants a low return; else 1
        ("visits", "i4"),
        ("parent", "i4"),
        ("action", "i4"),
        ("child", "i4"),  # the newest, from which `sibling` leads to the others; -1 for none
        ("sibling", "i4"),
    ],
    align=True,
)
PARENT, ACTION, DEPTH = range(3)  # rows of the array of edges, in the order of a Wave


class Tree(NamedTuple):
    nodes: Array  # [nodes] NODE
    logits: Array  # [nodes, actions] of the prior; -inf where illegal
    edges: Array  # [3, nodes] by which each node is reached


@inline
def relative_prior(logit: float, top: float) -> float:
    if logit == top:
        return 1.0
    return math.exp(max(logit - top, -80.0))  # type: ignore[no-any-return,unused-ignore]


@inline
def create(nodes: Array, index: int, parent: int, action: int) -> None:
    node = nodes[index]
    node.parent, node.action, node.child, node.visits, node.mass = parent, action, -1, 1, 0.0
    node.side = 1.0


@inline
def add_child(
    nodes: Array, logits: Array, edges: Array, index: int, parent: int, action: int, depth: int
) -> None:
    create(nodes, index, parent, action)
    nodes[index].prior = relative_prior(logits[parent, action], nodes[parent].top)
    nodes[index].sibling = nodes[parent].child
    nodes[parent].child = index
    edges[PARENT, index], edges[ACTION, index], edges[DEPTH, index] = parent, action, depth


@kernel
def backward(nodes: Array, rewards: Array, values: Array, discount: float, start: int) -> None:
    for offset in range(len(values)):
        node = nodes[start + offset]
        node.reward = rewards[offset]
        node.value = node.mean = gain = np.float64(values[offset])
        while node.parent >= 0:
            gain = node.reward + discount * gain
            node = nodes[node.parent]
            node.visits += 1
            node.mean += (gain - node.mean) / node.visits
