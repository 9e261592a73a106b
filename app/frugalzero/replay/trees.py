"""Binary trees over the replay's slots, which make each of its operations logarithmic.

The root is at index 1, and slot i at `len(tree) // 2 + i`. A parent is always computed afresh from
its children, so no rounding error builds up and a tree follows from its leaves alone.
"""

import numpy as np

from frugalzero.compiler.jit import kernel
from frugalzero.spec import Array


class Tree:
    """Keeps the sum, or else the maximum, of values that are not negative."""

    def __init__(self, slots: int, summing: bool) -> None:
        self._nodes = np.zeros(2 << (slots - 1).bit_length())
        self._summing = summing
        self.leaves = self._nodes[len(self._nodes) // 2 :]

    @property
    def top(self) -> float:
        return float(self._nodes[1])

    def set(self, slots: Array, values: Array | float) -> None:
        self.leaves[slots] = values
        _repair(self._nodes, slots, self._summing)

    def locate(self, shares: Array) -> Array:
        """The slots at these shares of the sum. A slot that holds 0 is never found."""
        return _locate(self._nodes, shares * self.top)

    def pop_largest(self, count: int) -> Array:
        """Up to `count` slots with the largest values above 0, which become 0."""
        return _pop_largest(self._nodes, count)


@kernel
def _repair(nodes: Array, slots: Array, summing: bool) -> None:
    for slot in slots:
        at = (len(nodes) // 2 + slot) // 2
        while at:
            left, right = nodes[2 * at], nodes[2 * at + 1]
            nodes[at] = left + right if summing else max(left, right)
            at //= 2


@kernel
def _locate(nodes: Array, masses: Array) -> Array:
    # Level by level, so that the cache misses of different descents overlap.
    at = np.ones(len(masses), np.int64)
    level = 1
    while level < len(nodes) // 2:
        for index in range(len(masses)):
            left = 2 * at[index]
            right = (masses[index] >= nodes[left]) & (nodes[left + 1] > 0)
            masses[index] -= nodes[left] * right
            at[index] = left + right
        level *= 2
    return at - len(nodes) // 2


@kernel
def _pop_largest(nodes: Array, count: int) -> Array:
    slots = np.empty(count, np.int64)
    for index in range(count):
        if nodes[1] == 0:
            return slots[:index]
        at = 1
        while at < len(nodes) // 2:
            at = 2 * at + (nodes[2 * at + 1] > nodes[2 * at])
        nodes[at] = 0
        slots[index] = at - len(nodes) // 2
        _repair(nodes, slots[index : index + 1], False)
    return slots
