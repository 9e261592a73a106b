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
from frugalzero.settings.schema import FAMILIES, KEYS, Config, flatten
from frugalzero.spec import Array
from frugalzero.store import migrations
from frugalzero.store.folder import AGENT, write_whole


class AgentFile(NamedTuple):
    path: Path
    weights: dict[str, Array]
    settings: dict[str, Any]  # by dotted key
    spaces: str
    masked: bool | None  # whether its environment gives masks; None: it does not say
    score: float | None  # of the evaluation that made it a run's best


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
    metadata |= {migrations.STAMP: str(migrations.FORMAT), "checksum": _checksum(weights, metadata)}
    write_whole(path, safetensors.numpy.save(weights, metadata))


def read(source: str | os.PathLike[str]) -> AgentFile:
    """From the file, or from the run folder that holds it."""
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            path /= AGENT
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        if migrations.STAMP not in metadata:
            raise Refused(
                f"{path} is not a FrugalZero agent. Give agent.safetensors or its folder."
            )
        migrations.require_known(int(metadata[migrations.STAMP]), path)
        weights = safetensors.numpy.load_file(path)
        _check_whole(weights, metadata)
        spaces = metadata["spaces"]
        settings = migrations.of_weights(json.loads(metadata["config"]), spaces, weights)
        if KEYS.keys() - settings.keys() or settings["agent_name"] not in FAMILIES:
            raise ValueError("its settings are not whole")
        facts = migrations.agent_facts(metadata, path)
        return AgentFile(path, migrations.weights(weights), settings, spaces, **facts)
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
    # Without one, these are what overwritten bytes most often amount to.
    elif not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError("some weights are not finite")
    elif not weights["reward_scale"] > 0 or not any(
        array.any() for name, array in weights.items() if name.startswith("representation.")
    ):
        raise ValueError("its weights are zeros")
