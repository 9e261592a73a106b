"""An agent's file: weights and scales, with the spaces, settings and format in its metadata."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from frugalzero.errors import Refused
from frugalzero.settings.families import FAMILIES
from frugalzero.settings.hidden import hidden_in
from frugalzero.settings.released import BEFORE_THEY_WERE_KEYS
from frugalzero.settings.schema import KEYS, Config, flatten
from frugalzero.spec import GRID_SCALES, IMAGE_SCALES, Array
from frugalzero.store.folder import AGENT, write_whole

FORMAT = 3


class AgentFile(NamedTuple):
    path: Path
    weights: dict[str, Array]
    settings: dict[str, Any]  # by dotted key
    spaces: str
    masked: bool | None  # whether its environment gives masks; release 0.1.0 does not say
    score: float | None  # of the evaluation that made it a run's best


def format_of(weights: dict[str, Array], config: Config) -> int:
    """The first version that reads them rightly."""
    if config.env.spec or hidden_in(flatten(config)):
        return 3
    return 2 if weights.keys() & {GRID_SCALES, IMAGE_SCALES} else 1


def write(
    path: Path,
    weights: dict[str, Array],
    config: Config,
    spaces: str,
    masked: bool = False,
    score: float | None = None,
) -> None:
    metadata = {"config": json.dumps(flatten(config)), "spaces": spaces}
    metadata["facts"] = json.dumps({"masked": masked, "score": score})
    metadata |= {
        "format_version": str(format_of(weights, config)),
        "checksum": _checksum(weights, metadata),
    }
    write_whole(path, safetensors.numpy.save(weights, metadata))


def read(source: str | os.PathLike[str]) -> AgentFile:
    """From the file, or from the run folder that holds it."""
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            path /= AGENT
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        if "format_version" not in metadata:
            raise Refused(
                f"{path} is not a FrugalZero agent. Give agent.safetensors or its folder."
            )
        if int(metadata["format_version"]) > FORMAT:
            raise Refused(f"{path} has format {metadata['format_version']}; upgrade FrugalZero.")
        weights = safetensors.numpy.load_file(path)
        _check_whole(weights, metadata)
        settings = stored_settings(json.loads(metadata["config"]))
        if settings["agent_name"] not in FAMILIES:
            raise ValueError("it names no network family")
        facts = json.loads(metadata.get("facts", "{}"))
        masked, score = facts.get("masked"), facts.get("score")
        return AgentFile(path, weights, settings, metadata["spaces"], masked, score)
    except (OSError, SafetensorError) as error:
        raise Refused(f"No agent can be read from {path}: {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise Refused(
            f"{path} is damaged ({cause}). Use a copy, or resume its run to write it again."
        ) from None


def _checksum(weights: dict[str, Array], metadata: dict[str, str]) -> str:
    digest = hashlib.sha256((metadata["config"] + metadata["spaces"]).encode())
    for name, array in sorted(weights.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _check_whole(weights: dict[str, Array], metadata: dict[str, str]) -> None:
    if "checksum" in metadata:
        if metadata["checksum"] != _checksum(weights, metadata):
            raise ValueError("its checksum is wrong")
    # The first release wrote none. These are what overwritten bytes most often amount to.
    elif not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError("some weights are not finite")
    elif not weights["reward_scale"] > 0 or not any(
        array.any() for name, array in weights.items() if name.startswith("representation.")
    ):
        raise ValueError("its weights are zeros")


def stored_settings(stored: dict[str, Any]) -> dict[str, Any]:
    """A run's settings, in the schema's types and as they acted when it stored them."""
    return BEFORE_THEY_WERE_KEYS | {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in stored.items()
        if name in KEYS
    }
