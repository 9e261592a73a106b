"""MuZero's pUCT search (Schrittwieser et al. 2020): one simulation of every root in each wave."""

import math

import numpy as np

from frugalzero.compiler.jit import inline, kernel
from frugalzero.search.nodes import Tree, add_child, create, relative_prior
from frugalzero.settings.schema import MctsSettings
from frugalzero.spec import Array

RULES = np.dtype(
    [
        ("discount", "f8"),
        ("c_init", "f8"),
        ("c_base", "f8"),
        ("delta", "f8"),
        ("branching", "i8"),  # actions of a node below the root
    ]
)


def with_root_noise(logits: Array, settings: MctsSettings, rng: np.random.Generator) -> Array:
    """The prior, mixed with a Dirichlet sample over the legal actions."""
    legal, share = logits > -np.inf, settings.explore_frac
    prior = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64)
    # A small alpha can round every draw to 0.
    noise = legal * (rng.standard_gamma(settings.dirichlet_alpha, logits.shape) + 1e-300)
    prior, noise = (each / each.sum(1, keepdims=True) for each in (prior, noise))
    mixed = np.maximum((1 - share) * prior + share * noise, 1e-300)
    return np.where(legal, np.log(mixed), -np.inf).astype(np.float32)


class Puct:
    """The policy target is the share of the visits, and `gumbel` draws the action from it."""

    def __init__(
        self,
        tree: Tree,
        value: Array,
        gumbel: Array,
        settings: MctsSettings,
        discount: float,
        branching: int,
    ) -> None:
        rule = (discount, settings.c_init, settings.c_base, settings.value_minmax_delta, branching)
        self._tree, self._gumbel, self._rules = tree, gumbel, np.array([rule], RULES)
        _initialise(tree.nodes, value)

    def select(self, start: int) -> int:
        return _select(*self._tree, self._rules, len(self._gumbel), start)

    def summarise(self) -> tuple[Array, Array, Array, Array]:
        nodes, count = self._tree.nodes, len(self._gumbel)
        children = nodes[(nodes["parent"] >= 0) & (nodes["parent"] < count)]
        visits = np.zeros(self._gumbel.shape, np.int32)
        visits[children["parent"], children["action"]] = children["visits"]
        policy = (visits / visits.sum(1, keepdims=True)).astype(np.float32)
        action = np.where(visits > 0, np.log(visits.clip(1)) + self._gumbel, -np.inf).argmax(1)
        return action, policy, nodes["mean"][:count].astype(np.float32), visits


@kernel
def _initialise(nodes: Array, values: Array) -> None:
    for root in range(len(values)):
        create(nodes, root, -1, -1)
        nodes[root].value = nodes[root].mean = values[root]


@inline
def _choose(
    nodes: Array, logits: Array, index: int, actions: int, rules: Array, children: Array
) -> int:
    """The action with the best Q + U. Leaves in `children` the node behind each, or -1."""
    rule, node = rules[0], nodes[index]
    if node.mass == 0:
        node.top = logits[index, :actions].max()
        for action in range(actions):
            node.mass += relative_prior(logits[index, action], node.top)

    # Q is normalised over the node and its children. An unvisited action takes the lowest.
    children[:] = -1
    low, high, at = node.mean, node.mean, node.child
    while at >= 0:
        children[nodes[at].action] = at
        q = nodes[at].reward + rule.discount * nodes[at].mean
        low, high, at = min(low, q), max(high, q), nodes[at].sibling
    c = rule.c_init + math.log((node.visits + rule.c_base + 1) / rule.c_base)
    exploration = c * math.sqrt(node.visits) / node.mass

    best, best_score = -1, -math.inf
    for action in range(actions):
        if logits[index, action] == -math.inf and node.top > -math.inf:
            continue
        if children[action] < 0:
            score = exploration * relative_prior(logits[index, action], node.top)
        else:
            child = nodes[children[action]]
            q = child.reward + rule.discount * child.mean
            q = (q - low if node.side > 0 else high - q) / max(high - low, rule.delta)
            score = q + exploration * child.prior / (1 + child.visits)
        if best < 0 or score > best_score:
            best, best_score = action, score
    return best


@kernel
def _select(nodes: Array, logits: Array, edges: Array, rules: Array, count: int, start: int) -> int:
    children = np.empty(logits.shape[1], np.int64)
    for root in range(count):
        parent, action, depth, below = root, 0, 0, root
        while below >= 0:
            parent, depth = below, depth + 1
            actions = logits.shape[1] if parent == root else rules[0].branching
            action = _choose(nodes, logits, parent, actions, rules, children)
            below = children[action]
        add_child(nodes, logits, edges, start + root, parent, action, depth)
    return start + count
