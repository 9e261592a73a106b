"""The replay as a role: it serves batches, and saves and restores itself."""

from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from frugalzero.replay import windows
from frugalzero.replay.buffer import Replay
from frugalzero.replay.frames import frame_bytes
from frugalzero.replay.records import Batch, Reader, split
from frugalzero.replay.salvage import Renumbering
from frugalzero.roles.messages import Arrays
from frugalzero.roles.replay_link import Holding
from frugalzero.roles.setup import Setup
from frugalzero.settings.sections import for_replay
from frugalzero.spec import Array
from frugalzero.store import checkpoints, migrations
from frugalzero.store.folder import Anchor

_BYTES_IN_A_FILE = 64_000_000


class _File(NamedTuple):
    end: int  # the id after its last
    checksum: str
    stamp: tuple[int, int] | None


def _stamp(path: Path) -> tuple[int, int] | None:
    """It changes when the file is written to."""
    with suppress(FileNotFoundError):
        return path.stat().st_size, path.stat().st_mtime_ns
    return None


class ReplayServer(Replay):
    """Frames never change, so each goes into one file, which later checkpoints only name."""

    def __init__(self, setup: Setup, tick: Callable[[], None] = lambda: None) -> None:
        super().__init__(for_replay(setup.config), setup.spec, setup.folder)
        self.tick, self._folder = tick, Anchor(setup.folder)
        self._files: dict[str, _File] = {}
        self.lost = False  # a file of the checkpoint's frames was damaged
        if setup.checkpoint:
            self._restore(setup.checkpoint)

    def batches(
        self, count: int, size: int, update: int, reader: Reader | None = None
    ) -> list[Batch]:
        return split(self.sample(count * size, update, reader), count)

    def holding(self) -> Holding:
        return Holding(bool(self.priority.top), self.masked)

    def _columns(self) -> Arrays:
        kept = ("previous", "next", "reward", "terminated", "turned")
        links = {name: self.links[name] for name in kept}
        targets = {f"target_{name}": column for name, column in self.targets._asdict().items()}
        rest = {"action": self.action, "legal": self.legal, "version": self.version}
        return links | targets | rest | {"target_update": self.target_update}

    def save(self, checkpoint: Path) -> dict[str, str]:
        """`checkpoint` is a path within the run folder. Returns each needed file's checksum."""
        checkpoint = self._folder.path / checkpoint
        needed = ((name, file) for name, file in self._files.items() if file.end > self.oldest)
        # From the first file that someone has deleted or changed, the frames are written again.
        files = dict(
            takewhile(lambda entry: _stamp(checkpoint / entry[0]) == entry[1].stamp, needed)
        )
        saved = max((file.end for file in files.values()), default=self.oldest)
        each = max(1, _BYTES_IN_A_FILE // frame_bytes(self.spec))
        for begin in range(saved, self.count, each):
            ids = np.arange(begin, min(begin + each, self.count))
            after, first = self.read_frames(ids)
            arrays: Arrays = {"ids": ids, "first_ids": self._opening(ids)}
            arrays |= checkpoints.nest("after", after) | checkpoints.nest("first", first)
            name = checkpoints.frames_name(checkpoint, begin)
            checksum = checkpoints.write_arrays(checkpoint / name, arrays)
            files[name] = _File(ids[-1] + 1, checksum, _stamp(checkpoint / name))
            self.tick()
        slots: Array | slice = np.arange(self.oldest, self.count) % self.capacity
        if self.oldest == 0:  # views in place of copies, until the ring wraps
            slots = slice(self.count)
        table = self._columns() | {"priority": self.priority.leaves, "ticket": self.queue.leaves}
        arrays = {name: column[slots] for name, column in table.items()} | {"newest": self.newest}
        facts = {
            "count": self.count,
            "oldest": self.oldest,
            "first_collected": self.first_collected,
            "ticket": self.ticket,
            "random": self.rng.bit_generator.state,
        }
        checksum = checkpoints.write_arrays(checkpoint / checkpoints.TABLE, arrays, facts)
        self._files = files
        return {name: file.checksum for name, file in files.items()} | {checkpoints.TABLE: checksum}

    def _restore(self, checkpoint: Path) -> None:
        """Without the transitions whose file of frames is damaged."""
        files = checkpoints.frame_files(checkpoint)
        table, facts = checkpoints.read_arrays(checkpoint / checkpoints.TABLE)
        table = migrations.replay_table(table, self.spec.flags)
        self.count, oldest, self.ticket = facts["count"], facts["oldest"], facts["ticket"]
        whole, kept = {}, np.zeros(self.count - oldest, bool)
        for name, begin, end in checkpoints.frame_spans(files, oldest, self.count):
            if checkpoints.is_whole(checkpoint / name, files[name]):
                whole[name] = _File(end, files[name], _stamp(checkpoint / name))
                kept[begin - oldest : end - oldest] = True
            self.tick()
        renumbered = Renumbering(oldest, kept)
        self.rng.bit_generator.state, self.newest = facts["random"], renumbered(table.pop("newest"))
        self.oldest, self.lost = renumbered.oldest, not kept.all()
        self._files = {} if self.lost else whole  # their ids no longer hold
        first = migrations.replay_facts(facts, self.first_collected)["first_collected"]
        self.first_collected = renumbered.boundary(first)
        table, ids = renumbered.table(table), np.arange(self.oldest, self.count)
        slots = ids % self.capacity
        for name, column in self._columns().items():
            column[slots] = table[name]
        stacked = windows.has_stack(self.links, ids, self.settings.n_stack, self.oldest)
        in_use = (table["priority"] > 0) & stacked
        self.prioritise(slots[in_use], table["priority"][in_use])
        self.queue.set(slots, table["ticket"] * in_use)
        for name in whole:
            arrays, _ = checkpoints.read_arrays(checkpoint / name)
            stored, firsts = arrays["ids"] >= oldest, arrays["first_ids"] >= oldest
            self.write_frames(
                renumbered(arrays["ids"][stored]),
                {k: part[stored] for k, part in checkpoints.unnest("after", arrays).items()},
                {k: part[firsts] for k, part in checkpoints.unnest("first", arrays).items()},
            )
            self.tick()
