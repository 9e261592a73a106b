"""An agent's file: weights and scales, with the spaces, settings and format in its metadata."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.numpy
from safetensors import SafetensorError, safe_open

from frugalzero.errors import Refused
from frugalzero.outputs.folder import write_whole
from frugalzero.settings.schema import KEYS, Config, flatten
from frugalzero.spec import Array

FORMAT = 1


class AgentFile(NamedTuple):
    path: Path
    weights: dict[str, Array]
    settings: dict[str, Any]  # by dotted key
    spaces: str


def write(path: Path, weights: dict[str, Array], config: Config, spaces: str) -> None:
    settings = json.dumps(flatten(config))
    metadata = {"format_version": str(FORMAT), "config": settings, "spaces": spaces}
    write_whole(path, safetensors.numpy.save(weights, metadata))


def read(source: str | os.PathLike[str]) -> AgentFile:
    """From the file, or from the run folder that holds it."""
    path = Path(source).expanduser()
    if path.is_dir():
        path /= "agent.safetensors"
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        if "format_version" not in metadata:
            raise Refused(
                f"{path} is not a FrugalZero agent. Give agent.safetensors or its folder."
            )
        if int(metadata["format_version"]) > FORMAT:
            raise Refused(f"{path} has format {metadata['format_version']}; upgrade FrugalZero.")
        weights = safetensors.numpy.load_file(path)
    except (OSError, SafetensorError) as error:
        raise Refused(f"No agent can be read from {path}: {error}") from None
    return AgentFile(
        path, weights, stored_settings(json.loads(metadata["config"])), metadata["spaces"]
    )


def stored_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """Settings that went through JSON, in the schema's types again."""
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in stored.items()
        if name in KEYS
    }
