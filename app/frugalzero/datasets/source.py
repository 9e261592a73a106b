"""What a run needs of a dataset, whatever its format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from frugalzero.envs.codec import Codec
from frugalzero.replay.records import Episode
from frugalzero.store import trust
from frugalzero.store.folder import CONFIG


class Source(Protocol):
    codec: Codec
    environment: dict[str, Any]  # the `env` settings that it was logged under, as far as it knows
    clipped: int  # of the actions that have been read, those that lay beyond the bounds

    def episodes(self, codec: Codec) -> Iterator[Episode]:
        """As this codec reads them, which has the same spaces. Raises `Refused`."""


def environment_of(settings: dict[str, Any]) -> dict[str, Any]:
    """Of a run's settings, those that made its experience what it is."""
    own = ("env.base_seed", "env.n_stack")
    return {k: value for k, value in settings.items() if k.startswith("env.") and k not in own}


def open_source(name: str, scratch: Path, leave: bool, factored: bool = True) -> Source:
    """`leave`: to run the code that it names. `factored`: unless it says how to read actions."""
    if (Path(name) / CONFIG).exists() or (Path(name) / "checkpoints").is_dir():
        from frugalzero.datasets.run_source import RunSource

        trust.recognise_own_run(Path(name))
        return RunSource(Path(name), scratch)
    from frugalzero.datasets.minari_source import MinariSource

    return MinariSource(name, leave, factored)
