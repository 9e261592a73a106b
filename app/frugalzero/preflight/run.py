"""A training run, checked and with its folder, ready to start."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from frugalzero.envs.probe import Probe
from frugalzero.errors import Refused
from frugalzero.host.extras import require
from frugalzero.host.hardware import Gpus
from frugalzero.preflight import fit, folders, sizes
from frugalzero.preflight.decision import decide
from frugalzero.preflight.parts import Listener, try_out
from frugalzero.roles import ledger
from frugalzero.roles.setup import Setup
from frugalzero.runtime.rig import RigProcess
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import HARDWARE_KEYS
from frugalzero.settings.schema import AUTO, Config, flatten
from frugalzero.settings.text import dump
from frugalzero.store import checkpoints, trust
from frugalzero.store.folder import (
    CONFIG,
    IDENTITY,
    is_recorded,
    record,
)
from frugalzero.store.lock import held
from frugalzero.store.migrations import stamped

_FIXED = (
    "agent_name",
    "algorithm",
    "recipe",
    "model.",
    "optimizer.type",
    "mcts.num_sampled_actions",
    "train.start_transitions",
    "train.target_lag",
    "train.averaging",
    "train.load_model_path",
    "data.dataset",
    *(f"env.{name}" for name in ("env", "game", "base_seed", "n_skip", "n_stack", "obs_shape")),
    *(f"env.{name}" for name in ("gray_scale", "image_based", "clip_reward", "episodic")),
    "env.profiles",
    "env.factored_actions",
    "env.plain_rendering",
)
_NOT_SETTINGS = {"resume", "save_path", "trust_code"}


class Prepared(NamedTuple):
    setup: Setup
    run_id: str  # W&B's, kept across resumes
    values: dict[str, Any]  # as they were given, with each `auto`
    gpus: Callable[[], Gpus]
    listener: Listener
    rig: RigProcess | None


def prepare(
    given: Given, job_number: int | None, cleanup: ExitStack, say: Callable[[str], None]
) -> Prepared:
    """The run folder is held until `cleanup` closes."""
    began = time.time()
    try:
        folder, resuming = folders.named_folder(given, job_number)
        if given.values.get("mode", "train") != "train":
            raise Refused(f"mode={given.values['mode']} does not train. Leave it out.")
        stored = None
        if folder and resuming:
            cleanup.enter_context(held(folder))
            stored = folders.read_stored(folder, say)
        checkpoint = stored.checkpoint if stored else None
        run_id = stored.run_id if stored else folders.new_run_id()
        config, values, found, log, gpus, rig = decide(given, stored, cleanup, say)
        if config.log.tensorboard:
            require("tensorboard", "log.tensorboard=true")
        user_code = {*found.user_code, *try_out(config, found.codec.spec)}
        listener, updates = Listener(config), 0
        if checkpoint:
            updates, seconds = _check_resume(config, found, checkpoint)
            began -= seconds
        elif config.train.load_model_path:
            fit.check_starting_weights(config, found.codec, config.train.load_model_path)
        reanalyzers = sizes.reanalyzers(config, gpus)
        sizes.check_memory(config, found.codec.spec)

        if folder is None:
            folder = folders.unnamed_folder(flatten(config) | {"save_path": config.save_path})
        if not resuming:
            cleanup.enter_context(held(folder))
            folders.check_free(folder)
        if given.trusts_code:
            trust.remember(flatten(config))  # the run is now this user's own
        chosen = [name for name in HARDWARE_KEYS if values.get(name, AUTO) == AUTO]
        # The identity goes first, since it marks the rest as ours.
        # A report names the run by these. A key stands alone, since `config.yaml` has its value.
        words = [f"exp_config={given.exp_config}"] * bool(given.exp_config)
        words += [name for name in given.command_line if name not in _NOT_SETTINGS]
        typed = list(dict.fromkeys([*(stored.typed if stored else ()), *words]))
        identity = {"id": run_id, "auto": chosen, "typed": typed}
        files = {IDENTITY: json.dumps(stamped(identity)).encode()}
        files[CONFIG] = dump(stamped(flatten(config))).encode()
        unproven = files if updates and not is_recorded(folder, files) else {}
        if not unproven:
            record(folder, files)
    except OSError as error:
        raise Refused(f"The run folder (save_path) cannot be written: {error}") from None
    spec, spaces = found.codec.spec, found.codec.to_json()
    setup = Setup(
        config, spec, spaces, folder, began, reanalyzers, checkpoint, (*sorted(user_code),)
    )
    address = rig.address if rig else None
    return Prepared(
        replace(setup, masked=found.masked, log=log, unproven=unproven, rig=address),
        run_id,
        values,
        gpus,
        listener,
        rig,
    )


def _check_resume(config: Config, found: Probe, checkpoint: Path) -> tuple[int, float]:
    """Returns the updates that the run has made, and the seconds that it has taken."""
    manifest = checkpoints.manifest(checkpoint)
    before, run = checkpoints.settings(checkpoint), checkpoint.parents[1]
    fit.check_unchanged(config, before, _FIXED, run)
    fit.check_spaces(found.codec, manifest["spaces"], run)
    done, log_state = ledger.standing(checkpoint)
    stored = config.data.logged_transitions + min(done.transitions, before["data.buffer_size"])
    for name, allowed, made, unit in (
        ("data.total_transitions", config.data.total_transitions, done.transitions, "transitions"),
        (
            "train.training_steps or train.replay_ratio",
            config.total_updates,
            done.updates,
            "updates",
        ),
        ("data.buffer_size", config.capacity, stored, "stored transitions"),
    ):
        if allowed < made:
            raise Refused(
                f"{name} allows {allowed} {unit}, but {run} already has {made}. Raise it."
            )
    return done.updates, log_state.wall_seconds
