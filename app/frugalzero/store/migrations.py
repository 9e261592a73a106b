"""The one door for what earlier releases stored. Behind it, all code knows only today's form.

docs/faults.md lists the formats. All that is stored states its own, except for the files of
formats 1 and 2 other than manifests and agent files.
"""

import json
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from frugalzero.errors import Refused
from frugalzero.settings.schema import AUTO, KEYS
from frugalzero.store.folder import IDENTITY, read_rows

FORMAT, STAMP = 3, "format_version"
# Keys that runs recorded and that are gone, with what to tell someone who gives one.
REMOVED = {"fused": "Remove it: train.compile now decides how the network is computed."}

# As runs acted before these were keys, where that is not the schema's default.
_BEFORE_THEY_WERE_KEYS = {
    "recipe": None,
    "env.factored_actions": False,
    "eval.extra_steps": 0,
    "rl.curiosity": 0.0,
    "priority.prefer_recent": False,
    "train.policy_gradient_scale": 1.0,
    "train.final_entropy": None,
    "train.averaging": 0,
    "mcts.mean_candidate": False,
    "mcts.mirrored": False,
    "mcts.inner_spread": 1.0,
    "model.patches": False,
    "model.end_flag": False,
    "model.raw_means": False,
    "model.twin_values": False,
    "model.decoder": False,
    "model.bonus_head": False,
}
# An unstamped file with all of these is a run's record, since nobody types them all.
_ALWAYS_RECORDED = {
    *("priority.use_priority", "priority.priority_prob_alpha", "priority.priority_prob_beta"),
    *("priority.min_prior", "ddp.world_size", "ddp.training_size", "ddp.address", "ray.address"),
    *("ray.single_process", "watchdog.startup_timeout", "watchdog.timeout"),
    *("watchdog.max_restarts", "wandb.mode", "wandb.project", "wandb.tag"),
}
_MERGED_RECIPES = {
    **dict.fromkeys(("vectors_discrete", "images_discrete"), "discrete"),
    **dict.fromkeys(("vectors_continuous", "images_continuous"), "continuous"),
    **dict.fromkeys(("vectors_few_dimensions", "vectors_factored"), "continuous"),
}
_GRID_SCALES, _STANDARDISE = "grid_scales", "model.standardise_grids"


def stamped(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {STAMP: FORMAT, **facts}


def require_known(version: Any, what: object) -> None:
    if not str(version).isdecimal() or int(version) > FORMAT:
        raise Refused(f"{what} has format {version}, which needs a newer FrugalZero; upgrade it.")


def settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings by dotted key: all of today's, as they acted when it stored them."""
    defaults = {name: key.default for name, key in KEYS.items() if key.default != AUTO}
    known = {k: tuple(x) if isinstance(x, list) else x for k, x in stored.items() if k in KEYS}
    return _with_todays_recipe(defaults | _BEFORE_THEY_WERE_KEYS | known)


def experiment(file: dict[str, Any]) -> dict[str, Any]:
    """A run's `config.yaml` repeats that run, wherever it has been copied to."""
    if STAMP in file:
        require_known(file[STAMP], "it")
    elif not file.keys() >= _ALWAYS_RECORDED:
        return file
    file = _with_todays_recipe(_BEFORE_THEY_WERE_KEYS | file)
    return {name: value for name, value in file.items() if name not in (STAMP, *REMOVED)}


def _with_todays_recipe(stored: dict[str, Any]) -> dict[str, Any]:
    """Only its name, since a run records every value that it took from it."""
    return stored | {"recipe": _MERGED_RECIPES.get(str(stored["recipe"]), stored["recipe"])}


def spaces(stored: dict[str, Any]) -> dict[str, Any]:
    """Before format 3, an action had one member, and there was one player without a memory."""
    if "actions" in stored:
        return stored
    listed = "choices" in stored
    member = stored["choices" if listed else "ranges"]
    return stored | {"actions": [member], "listed": listed, "players": 1, "memory": False}


def weights(arrays: dict[str, Any]) -> dict[str, Any]:
    """Format 2 marked grids that format 1 had left unscaled by scales of zero."""
    return {k: x for k, x in arrays.items() if not k.endswith(_GRID_SCALES) or x.any()}


def learner_state(arrays: dict[str, Any]) -> dict[str, Any]:
    """Early in format 3, curiosity kept no counts. Such a run begins them afresh."""
    fresh = {"visits.counts": np.zeros((4, 4096), "f"), "visits.middle": np.zeros(48, "f")}
    return (fresh if "online.curiosity" in arrays else {}) | arrays


def of_weights(stored: Mapping[str, Any], spaces: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """`settings`, with the one that older formats showed only in their weights."""
    has_grids = any(leaf["kind"] == "grid" for leaf in json.loads(spaces)["observation"])
    scaled = any(name.endswith(_GRID_SCALES) for name in weights(arrays))
    return settings({_STANDARDISE: scaled or not has_grids, **stored})


def resumed(file: dict[str, Any], checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of `config.yaml`, with what an older one lacks from its checkpoint's."""
    return settings({_STANDARDISE: checkpoint.get(_STANDARDISE, True)} | file)


def statistics(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept no returns, and none of its runs needs them."""
    largest = stored.get("largest_return", 0.0)
    return stored | {"largest_return": 0.0 if largest == float("inf") else largest}


def usual(stored: dict[str, Any], numbers: int) -> dict[str, Any]:
    """Before format 3 no reading counted as wild, and in those runs none ever will.

    Early in format 3, motion was not told from faults.
    """
    none, spread = np.zeros((0, numbers), np.float32), np.full(numbers, np.inf)
    never = {"sample": none, "spread": spread, "counts": np.array([2**62, 2**62])}
    return {"last": none, "far": np.zeros((4, numbers))} | (stored or never)


def replay_facts(stored: dict[str, Any], logged: int) -> dict[str, Any]:
    return {"first_collected": logged} | stored


def replay_table(stored: dict[str, Any], flags: int) -> dict[str, Any]:
    """Before format 3 there was one player, and continuous actions had flags that said nothing."""
    alone = np.zeros_like(stored["terminated"])
    return {"turned": alone} | stored | {"legal": stored["legal"][:, :flags]}


def agent_facts(metadata: Mapping[str, str], path: Path) -> dict[str, Any]:
    """Before format 3, masks went unrecorded, and the best score was in the metrics alone."""
    if "facts" in metadata:
        return dict(json.loads(metadata["facts"]))
    rows = read_rows(path.parent, 0, sys.maxsize if path.stem == "best" else 0)
    scores = (row[k] for _, row in rows for k in ("eval/score", "final/score") if k in row)
    return {"masked": None, "score": max(scores, default=None)}


def run_of_dataset(data: Path, metadata: Mapping[str, Any]) -> Path | None:
    """Before format 3, a dataset of ours left its settings to the run folder around it."""
    ours = "FrugalZero" in str(metadata.get("algorithm_name"))
    run = data.resolve().parent.parent
    return run if ours and (run / "config.yaml").exists() else None


def was_made_here(folder: Path) -> bool:
    """Before format 3, nobody remembered what code a user had named, so the logs must tell.

    A run from elsewhere would have to guess both this machine's name and its own path.
    """
    with suppress(OSError, ValueError, LookupError, TypeError):
        if STAMP not in json.loads((folder / IDENTITY).read_bytes()):
            hosts = {role["host"] for role in json.loads((folder / "logs/roles.json").read_bytes())}
            lines = (folder / "logs/driver.log").read_text("utf-8").splitlines()
            places = {Path(line.partition(", in ")[2]) for line in lines if ", in /" in line}
            return socket.gethostname() in hosts and folder.resolve() in map(Path.resolve, places)
    return False
