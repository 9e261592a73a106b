"""The prioritised replay, in which every transition carries its own search targets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from frugalzero.replay import windows
from frugalzero.replay.frames import FrameStore
from frugalzero.replay.records import Batch, Episode, Reader, Roots, Shipment, Targets, map_arrays
from frugalzero.replay.trees import Tree
from frugalzero.seeds import stream_for
from frugalzero.settings.sections import ReplaySettings
from frugalzero.spec import Array, Observation, Spec

_FIRST_TICKET = 2.0**52  # tickets count down, so the largest marks the oldest targets


def _finite(targets: Targets) -> Targets:
    """Diverging weights can still be finite when what they predict no longer is."""
    return map_arrays(lambda array: np.nan_to_num(array, posinf=0, neginf=0), targets)


class Replay:
    """A ring of transitions, each known by its id: the number of those added before it.

    A transition is *in use* while it can be sampled and reanalyzed. That ends when it, or a frame
    of its stack, is overwritten, or when it falls out of `data.top_transitions`.
    """

    def __init__(self, settings: ReplaySettings, spec: Spec, folder: Path | None = None) -> None:
        self.settings, self.spec = settings, spec
        self.capacity = size = settings.capacity
        self.count = 0  # the next id
        self.oldest = 0  # the first id that is still stored
        self.first_collected = settings.data.logged_transitions  # those before it are a dataset's
        self.rng = stream_for(settings.seed, "replay")
        self.frames = FrameStore(spec, size, folder if settings.data.storage == "disk" else None)
        self.links = np.zeros(size, windows.LINK)
        self.newest = np.zeros(0, np.int64)  # [streams] id
        choices = spec.action_size if spec.discrete else settings.candidates
        dimensions = 0 if spec.discrete else spec.action_size
        self.action = (
            np.zeros(size, np.int64) if spec.discrete else np.zeros((size, dimensions), np.float32)
        )
        self.legal = np.zeros((size, spec.flags), bool)
        self.targets = Targets(
            np.zeros((size, choices), np.float32),
            np.zeros((size, choices, dimensions), np.float32),
            np.zeros(size, np.int64),
            np.zeros(size, np.float32),
        )
        self.target_update = np.zeros(size, np.int64)
        self.version = np.zeros(size, np.int64)
        self.priority = Tree(size, summing=False)  # 0 for a transition that is not in use
        self.mass = Tree(size, summing=True)  # priority ** alpha
        self.queue = Tree(size, summing=False)  # tickets for reanalysis
        self.ticket = _FIRST_TICKET

    def add(self, shipment: Shipment, update: int = 0) -> int:
        """Store a shipment, and return the id of its first transition."""
        start, total = self.count, len(shipment.reward)
        unseen = max(0, shipment.stream.max() + 1 - len(self.newest))
        self.newest = np.append(self.newest, np.full(unseen, -1))
        opened = np.append(0, np.cumsum(shipment.starts))
        for begin in range(0, total, self.capacity):
            end = min(begin + self.capacity, total)
            self._append(shipment, slice(begin, end), slice(opened[begin], opened[end]), update)
        return start

    def _append(self, shipment: Shipment, piece: slice, firsts: slice, update: int) -> None:
        ids = np.arange(self.count, self.count + piece.stop - piece.start)
        slots, starts = ids % self.capacity, shipment.starts[piece]
        highest = self.priority.top or 1.0
        self.count += len(ids)
        self._evict(self.count - self.capacity)
        windows.join(self.links, ids, shipment.stream[piece], starts, self.newest, self.oldest)
        self.write_frames(
            ids,
            {name: part[piece] for name, part in shipment.observation.items()},
            {name: part[firsts] for name, part in shipment.first.items()},
        )
        for column, new in zip(
            (
                self.links["reward"],
                self.links["terminated"],
                self.links["turned"],
                self.legal,
                self.action,
                *self.targets,
            ),
            (
                shipment.reward,
                shipment.terminated,
                shipment.turned,
                shipment.legal,
                shipment.action,
                *_finite(shipment.targets),
            ),
            strict=True,
        ):
            column[slots] = new[piece]
        self.target_update[slots], self.version[slots] = update, shipment.version[piece]
        usable = slots[windows.has_stack(self.links, ids, self.settings.n_stack, self.oldest)]
        self.prioritise(usable, highest)
        self._enqueue(usable)
        if top := self.settings.data.top_transitions:
            self._retire(np.arange(max(self.oldest, ids[0] - top), self.count - top))

    def _evict(self, oldest: int) -> None:
        if oldest <= self.oldest:
            return
        ids = np.arange(self.oldest, oldest)
        self._retire(np.append(ids, windows.followers(self.links, ids, self.settings.n_stack)))
        self.frames.release(self._first_rows(ids))
        self.oldest = oldest

    def _retire(self, ids: Array) -> None:
        for tree in (self.priority, self.mass, self.queue):
            tree.set(ids % self.capacity, 0)

    def _enqueue(self, slots: Array) -> None:
        self.queue.set(slots, self.ticket - np.arange(len(slots)))
        self.ticket -= len(slots)

    def _opening(self, ids: Array) -> Array:
        """Those of these transitions that open an episode."""
        return np.asarray(ids[self.links["previous"][ids % self.capacity] < 0])

    def _first_rows(self, ids: Array) -> Array:
        return np.asarray(self.links["first_row"][self._opening(ids) % self.capacity])

    def _in_use(self, ids: Array) -> Array:
        return np.asarray((ids >= self.oldest) & (self.priority.leaves[ids % self.capacity] > 0))

    def _ids(self, slots: Array) -> Array:
        return np.asarray(self.oldest + (slots - self.oldest) % self.capacity)

    def write_frames(self, ids: Array, observation: Observation, first: Observation) -> None:
        slots, opening = ids % self.capacity, self._opening(ids) % self.capacity
        self.links["first_row"][opening] = rows = self.frames.allocate(len(opening))
        self.frames.write(slots, observation)
        self.frames.write(rows, first)

    def read_frames(self, ids: Array) -> tuple[Observation, Observation]:
        """The observations after these transitions, and before those that open an episode."""
        return self.frames.read(ids % self.capacity), self.frames.read(self._first_rows(ids))

    @property
    def masked(self) -> bool:
        """Whether any stored state forbade an action."""
        return not self.legal[np.arange(self.oldest, self.count) % self.capacity].all()

    def episodes(self, since: int = 0) -> Iterator[Episode]:
        """From this id on. One whose start has been overwritten begins with what is left."""
        stored = np.arange(max(since, self.oldest), self.count)
        previous, following = self.links["previous"], self.links["next"]
        for at in stored[previous[stored % self.capacity] < self.oldest]:
            slots = [at % self.capacity]
            while (at := following[slots[-1]]) >= 0:
                slots.append(at % self.capacity)
            rows = slots
            if previous[slots[0]] < 0:
                rows = [self.links["first_row"][slots[0]], *slots]
            if steps := rows[1:]:
                yield Episode(
                    self.frames.read(np.array(rows)),
                    self.legal[steps] if self.spec.flags else None,
                    self.action[steps],
                    self.links["reward"][steps],
                    bool(self.links["terminated"][steps[-1]]),
                    self.links["turned"][steps],
                )

    def prioritise(self, slots: Array, priorities: Any) -> None:
        priority = self.settings.priority
        alpha = priority.priority_prob_alpha if priority.use_priority else 0
        self.priority.set(slots, priorities)
        self.mass.set(slots, self.priority.leaves[slots] ** alpha)

    def update_priorities(self, ids: Array, errors: Array) -> None:
        kept = self._in_use(ids) & np.isfinite(errors)
        priorities = errors[kept].astype(np.float64) + self.settings.priority.min_prior
        self.prioritise(ids[kept] % self.capacity, priorities)

    def sample(self, size: int, update: int = 0, reader: Reader | None = None) -> Batch:
        """Windows for use at about this update."""
        settings, train = self.settings, self.settings.train
        steps, n_stack = settings.rl.unroll_steps, settings.n_stack
        starts = self.mass.locate(self.rng.random(size))
        if settings.priority.prefer_recent:
            others = self.mass.locate(self.rng.random(size))
            starts = np.where(self._ids(others) > self._ids(starts), others, starts)
        ids = self._ids(starts)
        age = self.count - 1 - ids
        td_steps = np.full(size, settings.rl.td_steps)
        if train.value_target == "sarsa":
            td_steps = np.maximum(1, td_steps - age // settings.rl.auto_td_steps)
        use_search = np.full(size, train.value_target == "search")
        if train.value_target == "mixed" and update >= train.start_use_mix_training_steps:
            use_search = age >= train.mixed_value_threshold

        rows = np.empty(
            (size, n_stack + steps + min(settings.rl.td_steps, n_stack + steps)), np.int64
        )
        windows.stack_rows(self.links, starts, n_stack, rows)
        slots, real, absorbed, td_return, td_discount, bootstrap_at = windows.unroll(
            self.links, starts, td_steps, steps, n_stack, settings.gamma, rows
        )
        action, invented = self.action.take(slots[:, :steps], 0), ~real[:, :steps]
        shape = (np.count_nonzero(invented), *action.shape[2:])
        action[invented] = (
            self.rng.integers(self.spec.action_size, size=shape)
            if self.spec.discrete
            else self.rng.uniform(-1, 1, shape)
        )
        beta = settings.priority.priority_prob_beta
        beta += (1 - beta) * min(1, update / max(1, settings.total_updates))
        share = self.mass.leaves[starts] * ((self.count - self.oldest) / self.mass.top)
        return Batch(
            ids=ids,
            weight=(share**-beta).astype(np.float32),
            frames=self.frames.send(rows, reader),
            action=action,
            reward=self.links["reward"][slots[:, :steps]] * real[:, :steps],
            real=real,
            absorbed=absorbed,
            turned=self.links["turned"][slots[:, :steps]],
            td_return=td_return,
            td_discount=td_discount,
            bootstrap_at=bootstrap_at,
            use_search=use_search,
            targets=map_arrays(lambda column: column.take(slots, 0), self.targets),
            target_age=np.maximum(0, update - self.target_update[starts]).astype(np.float32),
        )

    def claim_oldest(self, count: int, reader: Reader | None = None) -> Roots:
        """The states with the oldest targets. They go to the back of the queue at once."""
        slots = self.queue.pop_largest(count)
        self._enqueue(slots)
        return self._roots(slots, reader)

    def states(self, most: int) -> Roots:
        """All that are in use, or so many of them at random."""
        slots = np.flatnonzero(self.priority.leaves[: self.capacity])
        return self._roots(self.rng.permutation(slots)[:most], None)

    def _roots(self, slots: Array, reader: Reader | None) -> Roots:
        rows = np.empty((len(slots), self.settings.n_stack), np.int64)
        windows.stack_rows(self.links, slots, self.settings.n_stack, rows)
        stacks = self.frames.send(rows, reader)
        return Roots(self._ids(slots), stacks, self.legal[slots], self.action[slots])

    def write_targets(self, ids: Array, targets: Targets, update: int) -> None:
        kept = self._in_use(ids)
        slots = ids[kept] % self.capacity
        for column, new in zip(self.targets, _finite(targets), strict=True):
            column[slots] = new[kept]
        self.target_update[slots] = update
