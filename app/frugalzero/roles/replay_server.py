"""The replay as a role: it serves batches, and saves and restores itself."""

from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

import numpy as np

from frugalzero.outputs import checkpoints
from frugalzero.outputs.folder import Anchor
from frugalzero.replay.buffer import Replay
from frugalzero.replay.frames import frame_bytes
from frugalzero.replay.records import Batch, Reader, split
from frugalzero.roles.messages import Arrays
from frugalzero.roles.setup import Setup
from frugalzero.spec import Array

_BYTES_IN_A_FILE = 64_000_000
_TABLE = "replay.safetensors"


class ReplayServer(Replay):
    """Frames never change, so each goes into one file, which later checkpoints only name."""

    def __init__(self, setup: Setup, tick: Callable[[], None] = lambda: None) -> None:
        super().__init__(setup.config, setup.spec, setup.folder)
        self.tick, self._folder = tick, Anchor(setup.folder)
        self._files: dict[str, tuple[int, str]] = {}  # the id after the last, and the checksum
        if setup.checkpoint:
            self._restore(setup.checkpoint)

    def batches(
        self, count: int, size: int, update: int, reader: Reader | None = None
    ) -> list[Batch]:
        return split(self.sample(count * size, update, reader), count)

    def _columns(self) -> Arrays:
        links = {name: self.links[name] for name in ("previous", "next", "reward", "terminated")}
        targets = {f"target_{name}": column for name, column in self.targets._asdict().items()}
        rest = {"action": self.action, "legal": self.legal, "version": self.version}
        return links | targets | rest | {"target_update": self.target_update}

    def save(self, checkpoint: Path) -> dict[str, str]:
        """`checkpoint` is a path within the run folder. Returns each needed file's checksum."""
        checkpoint = self._folder.path / checkpoint
        needed = ((name, file) for name, file in self._files.items() if file[0] > self.oldest)
        # From the first file that someone has deleted, the frames are written again.
        files = dict(takewhile(lambda entry: (checkpoint / entry[0]).exists(), needed))
        saved = max((end for end, _ in files.values()), default=self.oldest)
        each = max(1, _BYTES_IN_A_FILE // frame_bytes(self.spec))
        for begin in range(saved, self.count, each):
            ids = np.arange(begin, min(begin + each, self.count))
            after, first = self.read_frames(ids)
            arrays: Arrays = {"ids": ids, "first_ids": self._opening(ids)}
            arrays |= checkpoints.nest("after", after) | checkpoints.nest("first", first)
            name = checkpoints.frames_name(checkpoint, begin)
            files[name] = (ids[-1] + 1, checkpoints.write_arrays(checkpoint / name, arrays))
            self.tick()
        slots: Array | slice = np.arange(self.oldest, self.count) % self.capacity
        if self.oldest == 0:  # views in place of copies, until the ring wraps
            slots = slice(self.count)
        table = self._columns() | {"priority": self.priority.leaves, "ticket": self.queue.leaves}
        arrays = {name: column[slots] for name, column in table.items()} | {"newest": self.newest}
        facts = {
            "count": self.count,
            "oldest": self.oldest,
            "ticket": self.ticket,
            "random": self.rng.bit_generator.state,
        }
        checksum = checkpoints.write_arrays(checkpoint / _TABLE, arrays, facts)
        self._files = files
        return {name: file[1] for name, file in files.items()} | {_TABLE: checksum}

    def _restore(self, checkpoint: Path) -> None:
        table, facts = checkpoints.read_arrays(checkpoint / _TABLE)
        self.count, self.oldest, self.ticket = facts["count"], facts["oldest"], facts["ticket"]
        self.rng.bit_generator.state, self.newest = facts["random"], table["newest"]
        slots = np.arange(self.oldest, self.count) % self.capacity
        for name, column in self._columns().items():
            column[slots] = table[name]
        in_use = table["priority"] > 0
        self.prioritise(slots[in_use], table["priority"][in_use])
        self.queue.set(slots, table["ticket"])
        for name, checksum in checkpoints.frame_files(checkpoint).items():
            arrays, _ = checkpoints.read_arrays(checkpoint / name)
            kept, firsts_kept = arrays["ids"] >= self.oldest, arrays["first_ids"] >= self.oldest
            self.write_frames(
                arrays["ids"][kept],
                {k: part[kept] for k, part in checkpoints.unnest("after", arrays).items()},
                {k: part[firsts_kept] for k, part in checkpoints.unnest("first", arrays).items()},
            )
            self._files[name] = (arrays["ids"][-1] + 1, checksum)
            self.tick()
