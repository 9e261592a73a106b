"""What a run needs of a dataset, whatever its format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from frugalzero.envs.codec import Codec
from frugalzero.outputs.folder import CONFIG
from frugalzero.replay.records import Episode


class Source(Protocol):
    codec: Codec
    environment: dict[str, Any]  # the `env` settings that it was logged under, as far as it knows

    def episodes(self, codec: Codec) -> Iterator[Episode]:
        """As this codec reads them, which has the same spaces. Raises `Refused`."""


def open_source(name: str, scratch: Path) -> Source:
    if (Path(name) / CONFIG).exists() or (Path(name) / "checkpoints").is_dir():
        from frugalzero.datasets.run_source import RunSource

        return RunSource(Path(name), scratch)
    from frugalzero.datasets.minari_source import MinariSource

    return MinariSource(name)
