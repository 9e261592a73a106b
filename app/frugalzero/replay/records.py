"""The named records of flat arrays in which data moves.

Fields typed `Any` hold NumPy arrays on the way, and tensors inside the learner.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from frugalzero.spec import Array, Observation


class Targets(NamedTuple):
    """What a search leaves with a transition. `choices` counts actions, or sampled candidates."""

    policy: Any  # [n, choices] the weight of each, summing to 1
    candidates: Any  # [n, choices, action size]; the last axis is empty for discrete actions
    chosen: Any  # [n] index of a choice
    value: Any  # [n] in the environment's units


class Shipment(NamedTuple):
    """Transitions of any number of environments, each environment's in order of time."""

    stream: Array  # [n] which environment
    starts: Array  # [n] whether it opens an episode
    first: Observation  # [episodes opened, ...] the observations before those
    observation: Observation  # [n, ...] after the action
    legal: Array  # [n, flags] before the action
    action: Array  # [n], or [n, action size]
    reward: Array  # [n]
    terminated: Array  # [n]; an episode that is truncated just has no next transition
    turned: Array  # [n] the other player moves next
    targets: Targets
    version: Array  # [n] the update at which the acting weights were published


class Episode(NamedTuple):
    """One whole episode of a log."""

    observation: Observation  # [steps + 1, ...]
    legal: Array | None  # [steps, flags]; None: all are
    action: Array  # [steps], or [steps, action size]
    reward: Array  # [steps]
    terminated: bool  # or else truncated
    turned: Array  # [steps] the other player moves next


class Reader(NamedTuple):
    """A process that keeps the frames that it has been sent, in a pool on its device."""

    name: str
    token: str  # new with each pool, so that a restarted role starts from nothing
    rows: int


class Pooled(NamedTuple):
    """Frames by their rows in a reader's pool. The reader must take these in the order sent."""

    rows: Array  # [n, frames]
    new_rows: Array  # [new] those that the pool lacks, or holds an older frame in
    new: Observation  # [new, ...]


class Batch(NamedTuple):
    """Windows of `unroll` steps, so `unroll + 1` positions. Rewards and values are unscaled.

    In `frames`, the stack of position k is [k : k + n_stack], and the stack from which its TD
    target bootstraps starts at `bootstrap_at[k]`.
    """

    ids: Any  # [batch] of the start positions
    weight: Any  # [batch] importance weights; the learner scales them to at most 1
    frames: Any  # each part as [batch, frames, ...], or on the way `Pooled`
    action: Any  # [batch, unroll], or [batch, unroll, action size]; random past the end
    reward: Any  # [batch, unroll]; 0 past an episode's end
    real: Any  # [batch, positions] a stored transition leaves from here
    absorbed: Any  # [batch, positions] the episode has terminated
    turned: Any  # [batch, unroll] in a game: the other player moves next
    td_return: Any  # [batch, positions] the discounted rewards of the TD target
    td_discount: Any  # [batch, positions] of its bootstrap value; negative for an opponent's
    bootstrap_at: Any  # [batch, positions] an index into `frames`
    use_search: Any  # [batch] the value target is the search value
    targets: Targets  # [batch, positions, ...] from each state's latest search
    target_age: Any  # [batch] updates since the start position's targets were made


class Roots(NamedTuple):
    """Stored states to search again."""

    ids: Array  # [n]
    stacks: Observation | Pooled  # [n, n_stack, ...]
    legal: Array  # [n, flags]
    action: Array  # [n], or [n, action size]: what was done there


def map_arrays[Record](function: Callable[..., Any], *records: Record) -> Record:
    """Apply a function to the matching arrays of nested records."""
    first: Any = records[0]
    if isinstance(first, dict):
        return {k: map_arrays(function, *(r[k] for r in records)) for k in first}  # type: ignore[return-value,index]
    if isinstance(first, tuple):
        return type(first)(*(map_arrays(function, *group) for group in zip(*records, strict=True)))  # type: ignore[return-value]
    result: Record = function(*records)
    return result


def arrays_of(record: Any) -> list[Any]:
    """Those of nested records, in the order of `map_arrays`."""
    found = []
    for each in record.values() if isinstance(record, dict) else record:
        found += arrays_of(each) if isinstance(each, (dict, tuple)) else [each]
    return found


def split(batch: Batch, count: int) -> list[Batch]:
    """Equal parts, as views."""
    size, frames = len(batch.ids) // count, batch.frames
    parts = [itemgetter(slice(index * size, (index + 1) * size)) for index in range(count)]
    if not isinstance(frames, Pooled):
        return [map_arrays(part, batch) for part in parts]
    # The first part is read first, so it brings the new frames for all.
    news = [frames] + [map_arrays(itemgetter(slice(0)), frames)] * (count - 1)
    return [
        map_arrays(part, batch._replace(frames={}))._replace(
            frames=new._replace(rows=part(frames.rows))
        )
        for part, new in zip(parts, news, strict=True)
    ]


def divided(shipment: Shipment, count: int) -> tuple[Shipment, Shipment]:
    """The first so many transitions, and the rest."""
    opened = int(shipment.starts[:count].sum())

    def part(rows: slice, firsts: slice) -> Shipment:
        first = map_arrays(itemgetter(firsts), shipment.first)
        return map_arrays(itemgetter(rows), shipment)._replace(first=first)

    return part(slice(count), slice(opened)), part(slice(count, None), slice(opened, None))
