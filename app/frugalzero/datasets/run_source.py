"""The replay in a run folder's newest checkpoint, as a dataset."""

from collections.abc import Callable, Iterator
from pathlib import Path

from safetensors import SafetensorError

from frugalzero.datasets.source import environment_of
from frugalzero.envs.codec import Codec
from frugalzero.errors import Refused
from frugalzero.loggers.terminal import say
from frugalzero.model.memory import observed
from frugalzero.replay.records import Episode
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.setup import Setup
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import Config, assemble
from frugalzero.store import checkpoints

_MOST_ATTEMPTS = 100


class RunSource:
    clipped = 0

    def __init__(self, folder: Path, scratch: Path) -> None:
        """The run may go on, and prune what is being read. A replay on disk goes to `scratch`."""
        for _ in range(_MOST_ATTEMPTS):
            before, said = checkpoints.names(folder), list[str]()
            try:
                self._read(folder, scratch, said.append)
            except (Refused, FileNotFoundError, SafetensorError):
                if checkpoints.names(folder) == before:
                    raise
                continue
            if not (said or self.replay.lost) or checkpoints.names(folder) == before:
                for line in said:
                    say(line)
                return
        raise Refused(f"{folder} makes checkpoints faster than they can be read. Stop it first.")

    def _read(self, folder: Path, scratch: Path, say: Callable[[str], None]) -> None:
        checkpoint = checkpoints.latest(folder, say, set_aside=False)
        if checkpoint is None:
            raise Refused(f"{folder} has no checkpoint, which is where a run keeps its experience.")
        manifest, settings = checkpoints.manifest(checkpoint), checkpoints.settings(checkpoint)
        self.config = assemble(Config, with_defaults(settings))
        self.codec = Codec.from_json(manifest["spaces"])
        self.environment = environment_of(settings)
        setup = Setup(self.config, self.codec.spec, "", scratch, 0, checkpoint=checkpoint)
        self.replay = ReplayServer(setup)

    def episodes(self, codec: Codec) -> Iterator[Episode]:
        if codec.leaves != self.codec.leaves:
            raise Refused("the parts of its observations are in another order.")
        return (
            episode._replace(observation=observed(episode.observation, self.codec.spec))
            for episode in self.replay.episodes()
        )
