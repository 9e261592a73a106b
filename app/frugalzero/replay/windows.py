"""Walks along the links between transitions, compiled by Numba.

A transition's id counts all that came before it, and its slot is its id modulo the capacity.
"""

import numpy as np

from frugalzero.compiler.jit import kernel
from frugalzero.spec import Array

LINK = np.dtype(
    [
        ("previous", "i8"),  # id, or -1 at an episode's start
        ("next", "i8"),  # id, or -1 at its end or its newest edge
        ("first_row", "i8"),  # at an episode's start, the row of its first observation
        ("reward", "f4"),
        ("terminated", "?"),
        ("turned", "?"),  # the other player moves next, so all that follows changes its sign
    ],
    align=True,
)


@kernel
def join(
    links: Array, ids: Array, stream: Array, starts: Array, newest: Array, oldest: int
) -> None:
    """Link new transitions behind the `newest` one of each stream."""
    for index, new in enumerate(ids):
        link = links[new % len(links)]
        link.previous = -1 if starts[index] else newest[stream[index]]
        link.next = -1
        if link.previous >= oldest:
            links[link.previous % len(links)].next = new
        newest[stream[index]] = new


@kernel
def has_stack(links: Array, ids: Array, n_stack: int, oldest: int) -> Array:
    """Whether all frames before each transition are still stored."""
    whole = np.ones(len(ids), np.bool_)
    for index, at in enumerate(ids):
        for _ in range(n_stack):
            at = links[at % len(links)].previous
            if at < oldest:
                whole[index] = at < 0
                break
    return whole


@kernel
def followers(links: Array, ids: Array, n_stack: int) -> Array:
    """The transitions whose stacks hold a frame of these."""
    found = np.empty(len(ids) * n_stack, np.int64)
    count = 0
    for at in ids:
        for _ in range(n_stack):
            at = links[at % len(links)].next
            if at < 0:
                break
            found[count] = at
            count += 1
    return found[:count]


@kernel
def stack_rows(links: Array, slots: Array, n_stack: int, rows: Array) -> None:
    """Fill `rows[:, :n_stack]` with the frames before each action, padded with the first."""
    for index, slot in enumerate(slots):
        for frame in range(n_stack - 1, -1, -1):
            if links[slot].previous < 0:
                rows[index, frame] = links[slot].first_row
            else:
                slot = links[slot].previous % len(links)
                rows[index, frame] = slot


@kernel
def unroll(
    links: Array,
    starts: Array,  # [batch] slots
    td_steps: Array,  # [batch]
    steps: int,
    n_stack: int,
    gamma: float,
    rows: Array,  # [batch, frames], filled up to n_stack
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Each window's slots, masks and TD sums, as `Batch` describes them; fills the other rows."""
    shape = (len(starts), steps + 1)
    slots, bootstrap_at = np.empty(shape, np.int64), np.empty(shape, np.int64)
    real, absorbed = np.empty(shape, np.bool_), np.empty(shape, np.bool_)
    td_return, td_discount = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    chain = np.empty(steps + td_steps.max(), np.int64)
    for index, start in enumerate(starts):
        chain[0], length = start, 1
        while length < steps + td_steps[index] and links[chain[length - 1]].next >= 0:
            chain[length] = links[chain[length - 1]].next % len(links)
            length += 1
        terminated = links[chain[length - 1]].terminated

        # Frames between the unroll and the first bootstrap stack are not needed.
        skipped = max(0, min(td_steps[index], length) - n_stack - steps)
        for frame in range(n_stack, rows.shape[1]):
            position = frame - n_stack + 1 + (skipped if frame >= n_stack + steps else 0)
            rows[index, frame] = chain[min(position, length) - 1]

        for step in range(steps + 1):
            slots[index, step] = chain[min(step, length - 1)]
            real[index, step] = step < length
            absorbed[index, step] = terminated and step >= length
            end = min(step + td_steps[index], length)
            bootstrap_at[index, step] = end - skipped
            total, factor = 0.0, 1.0
            for later in range(step, end):
                total += factor * links[chain[later]].reward
                factor *= -gamma if links[chain[later]].turned else gamma
            td_return[index, step] = total
            if step < length and not (terminated and end == length):
                td_discount[index, step] = factor
    return slots, real, absorbed, td_return, td_discount, bootstrap_at
