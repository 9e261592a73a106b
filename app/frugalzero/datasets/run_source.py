"""The replay in a run folder's newest checkpoint, as a dataset."""

from collections.abc import Iterator
from pathlib import Path

from frugalzero.envs.codec import Codec
from frugalzero.errors import Refused
from frugalzero.outputs import checkpoints
from frugalzero.outputs.agent_file import stored_settings
from frugalzero.outputs.printing import say
from frugalzero.replay.records import Episode
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.setup import Setup
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import Config, assemble

_THE_RUNS_OWN = ("env.base_seed", "env.n_stack")


class RunSource:
    def __init__(self, folder: Path, scratch: Path) -> None:
        """A replay that was kept on disk is laid out in `scratch`."""
        checkpoint = checkpoints.latest(folder, say, set_aside=False)
        if checkpoint is None:
            raise Refused(f"{folder} has no checkpoint, which is where a run keeps its experience.")
        manifest = checkpoints.manifest(checkpoint)
        settings = stored_settings(manifest["settings"])
        self.config = assemble(Config, with_defaults(settings))
        self.codec = Codec.from_json(manifest["spaces"])
        self.environment = {
            name: value
            for name, value in settings.items()
            if name.startswith("env.") and name not in _THE_RUNS_OWN
        }
        setup = Setup(self.config, self.codec.spec, "", scratch, 0, checkpoint=checkpoint)
        self.replay = ReplayServer(setup)

    def episodes(self, codec: Codec) -> Iterator[Episode]:
        if codec.leaves != self.codec.leaves:
            raise Refused("the parts of its observations are in another order.")
        return self.replay.episodes()
