"""Gumbel search (Danihelka et al. 2022): sequential halving at the root, a round in each wave."""

import math

import numpy as np

from frugalzero.compiler.jit import inline, kernel
from frugalzero.search.nodes import Tree, add_child, create, relative_prior
from frugalzero.settings.schema import MctsSettings
from frugalzero.spec import Array

ROOT = np.dtype(
    [
        ("legal", "i4"),
        ("phases", "i4"),
        ("width", "i4"),  # candidates in this round
        ("cursor", "i4"),  # how many of them have been visited
        ("rounds", "i4"),  # left in this phase
        ("budget", "i4"),  # simulations left
    ]
)
CANDIDATE = np.dtype([("base", "f8"), ("score", "f8"), ("action", "i4"), ("node", "i4")])
RULES = np.dtype(
    [
        ("discount", "f8"),
        ("c_visit", "f8"),
        ("c_scale", "f8"),
        ("delta", "f8"),
        ("simulations", "i8"),
        ("branching", "i8"),  # actions of a node below the root
        ("wave", "i8"),  # most simulations of one root in a wave
    ]
)


class Gumbel:
    def __init__(
        self,
        tree: Tree,
        value: Array,
        gumbel: Array,
        settings: MctsSettings,
        discount: float,
        branching: int,
    ) -> None:
        candidates = min(settings.num_top_actions, tree.logits.shape[1])
        rule = (
            discount,
            settings.c_visit,
            settings.c_scale,
            settings.value_minmax_delta,
            settings.num_simulations,
            branching,
            candidates if settings.waves else 1,
        )
        roots, ranking = np.empty(len(value), ROOT), np.empty((len(value), candidates), CANDIDATE)
        self._state, self._edges = (tree.nodes, roots, ranking, tree.logits), tree.edges
        self._rules = np.array([rule], RULES)
        _initialise(*self._state, value, gumbel, self._rules)

    def select(self, start: int) -> int:
        return _select(*self._state, self._edges, self._rules, start)

    def summarise(self) -> tuple[Array, Array, Array, Array]:
        return _summarise(*self._state, self._rules)


@inline
def _completed(nodes: Array, index: int, actions: int, rules: Array) -> tuple[float, float]:
    """An unvisited action's Q, and the slope of sigma, at a node that has children."""
    rule, node = rules[0], nodes[index]
    weighted = priors = 0.0
    low, high = math.inf, -math.inf
    most = children = 0
    at = node.child
    while at >= 0:
        child = nodes[at]
        q = child.reward + rule.discount * child.mean
        weighted += child.prior * q
        priors += child.prior
        low, high, most = min(low, q), max(high, q), max(most, child.visits)
        children += 1
        at = child.sibling
    mixed = (node.value + (node.visits - 1) * weighted / priors) / node.visits
    if children == actions:
        mixed = high  # no action takes it; but callers measure from it, so it must be in range
    low, high = min(low, mixed), max(high, mixed)
    return mixed, (rule.c_visit + most) * rule.c_scale / max(high - low, rule.delta)


@inline
def _choose(
    nodes: Array, logits: Array, index: int, rules: Array, known: Array, weights: Array
) -> tuple[int, int]:
    """The action to take below the root, and the child behind it or -1."""
    rule, node = rules[0], nodes[index]
    if node.child < 0:
        best = 0
        for action in range(1, rule.branching):
            if logits[index, action] > logits[index, best]:
                best = action
        node.top = logits[index, best]
        return best, -1
    if node.mass == 0:
        for action in range(rule.branching):
            node.mass += relative_prior(logits[index, action], node.top)

    # Unvisited actions share one Q, so the softmax needs an exponential for each child alone.
    mixed, slope = _completed(nodes, index, rule.branching, rules)
    slope *= node.side
    rest, total, at = node.mass, 0.0, node.child
    while at >= 0:
        child = nodes[at]
        gain = slope * (child.reward + rule.discount * child.mean - mixed)
        weights[child.action] = child.prior * math.exp(min(gain, 600.0))
        known[child.action] = True
        total += weights[child.action]
        rest -= child.prior
        at = child.sibling
    best, behind, best_score = -1, -1, -math.inf
    for action in range(rule.branching):
        if not known[action] and (best < 0 or logits[index, action] > logits[index, best]):
            best = action
    if best >= 0:
        prior = relative_prior(logits[index, best], node.top)
        total += max(rest, prior)
        best_score = prior / total
    at = node.child
    while at >= 0:
        child = nodes[at]
        known[child.action] = False
        score = weights[child.action] / total - child.visits / node.visits
        if best < 0 or score > best_score or (score == best_score and child.action < best):
            best, behind, best_score = child.action, at, score
        at = child.sibling
    return best, behind


@inline
def _insert(
    ranking: Array, root: int, at: int, base: float, score: float, action: int, node: int
) -> None:
    """Place a candidate among the `at` better-first ones before it."""
    while at > 0:
        above = ranking[root, at - 1]
        if above.score > score or (above.score == score and above.action < action):
            break
        ranking[root, at] = above
        at -= 1
    place = ranking[root, at]
    place.base, place.score, place.action, place.node = base, score, action, node


@inline
def _rank(nodes: Array, roots: Array, ranking: Array, root: int, count: int, rules: Array) -> None:
    _, slope = _completed(nodes, root, roots[root].legal, rules)
    for at in range(count):
        entry = ranking[root, at]
        child = nodes[entry.node]
        score = entry.base + slope * (child.reward + rules[0].discount * child.mean)
        _insert(ranking, root, at, entry.base, score, entry.action, entry.node)


@kernel
def _initialise(
    nodes: Array,
    roots: Array,
    ranking: Array,
    logits: Array,
    values: Array,
    gumbel: Array,
    rules: Array,
) -> None:
    """Start each tree, and pick its candidates. Illegal actions have a logit of -inf."""
    for root in range(len(values)):
        create(nodes, root, -1, -1)
        node, state = nodes[root], roots[root]
        node.value = node.mean = values[root]
        legal, width, top = 0, 0, -math.inf
        for action in range(logits.shape[1]):
            if logits[root, action] == -math.inf:
                continue
            legal += 1
            top = max(top, logits[root, action])
            score = np.float64(logits[root, action]) + gumbel[root, action]
            if width < ranking.shape[1]:
                width += 1
            elif score <= ranking[root, width - 1].score:
                continue
            _insert(ranking, root, width - 1, score, score, action, -1)
        node.top = top
        state.legal, state.width, state.cursor = legal, width, 0
        state.phases, state.budget = 1, rules[0].simulations
        while 1 << state.phases < width:
            state.phases += 1
        state.rounds = max(1, state.budget // (state.phases * width))


@kernel
def _select(
    nodes: Array,
    roots: Array,
    ranking: Array,
    logits: Array,
    edges: Array,
    rules: Array,
    start: int,
) -> int:
    """Add the next wave's nodes from index `start`, and return where they end."""
    known = np.zeros(logits.shape[1], np.bool_)
    weights = np.empty(logits.shape[1])
    end = start
    for root in range(len(roots)):
        state = roots[root]
        if state.budget == 0:
            continue
        if state.cursor == state.width:
            visited = state.width
            state.cursor = 0
            state.rounds -= 1
            if state.rounds == 0:
                state.width = min(visited, max(2, visited // 2))
                state.rounds = max(1, rules[0].simulations // (state.phases * state.width))
            if min(state.width, state.budget) < visited:  # else the order does not matter
                _rank(nodes, roots, ranking, root, visited, rules)
        for _ in range(min(state.width - state.cursor, state.budget, rules[0].wave)):
            entry = ranking[root, state.cursor]
            state.cursor += 1
            state.budget -= 1
            parent, action, below, depth = root, entry.action, entry.node, 1
            if below < 0:
                entry.node = end
            while below >= 0:
                parent = below
                action, below = _choose(nodes, logits, parent, rules, known, weights)
                depth += 1
            add_child(nodes, logits, edges, end, parent, action, depth)
            end += 1
    return end


@kernel
def _summarise(
    nodes: Array, roots: Array, ranking: Array, logits: Array, rules: Array
) -> tuple[Array, Array, Array, Array]:
    """Each root's action, policy target, search value and visits."""
    count, actions = len(roots), logits.shape[1]
    chosen, value = np.empty(count, np.int64), np.empty(count, np.float32)
    policy, visits = np.empty((count, actions), np.float32), np.zeros((count, actions), np.int32)
    scores = np.empty(actions)
    for root in range(count):
        state = roots[root]
        mixed, slope = _completed(nodes, root, state.legal, rules)
        for action in range(actions):
            scores[action] = logits[root, action]
        at = nodes[root].child
        while at >= 0:
            child = nodes[at]
            scores[child.action] += slope * (child.reward + rules[0].discount * child.mean - mixed)
            visits[root, child.action] = child.visits
            at = child.sibling
        top, total = scores.max(), 0.0
        for action in range(actions):
            scores[action] = math.exp(scores[action] - top)
            total += scores[action]
        for action in range(actions):
            policy[root, action] = scores[action] / total
        # The most visited are those that the last round reached.
        _rank(nodes, roots, ranking, root, state.cursor, rules)
        chosen[root], value[root] = ranking[root, 0].action, nodes[root].mean
    return chosen, policy, value, visits
