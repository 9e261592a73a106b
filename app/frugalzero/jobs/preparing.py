"""All that is decided, or refused, before a training run starts."""

import json
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from frugalzero.envs.probe import Probe, probe
from frugalzero.errors import Refused
from frugalzero.jobs import fitting, sizing
from frugalzero.outputs import checkpoints
from frugalzero.outputs.agent_file import stored_settings
from frugalzero.outputs.folder import CONFIG, file_name, held, holds_run, new_folder, write_whole
from frugalzero.outputs.paths import named_path
from frugalzero.roles import ledger
from frugalzero.roles.setup import Setup
from frugalzero.settings.dumping import dump_config
from frugalzero.settings.given import Given
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import HARDWARE_KEYS, env_settings, resolve, with_defaults
from frugalzero.settings.schema import AUTO, Config, flatten

_IDENTITY = "checkpoints/run.json"
_SECONDS_TO_CONNECT = 10
_FIXED = (
    "agent_name",
    "model.",
    "optimizer.type",
    "mcts.num_sampled_actions",
    "train.start_transitions",
    "train.target_lag",
    "train.load_model_path",
    *(f"env.{name}" for name in ("env", "game", "base_seed", "n_skip", "n_stack", "obs_shape")),
    *(f"env.{name}" for name in ("gray_scale", "image_based", "clip_reward", "episodic")),
    "env.profiles",
)


class Prepared(NamedTuple):
    setup: Setup
    run_id: str  # W&B's, kept across resumes
    values: dict[str, Any]  # as they were given, with each `auto`


def prepare(
    given: Given, job_number: int | None, cleanup: ExitStack, say: Callable[[str], None]
) -> Prepared:
    """The run folder is held until `cleanup` closes."""
    began = time.time()
    try:
        folder, resuming = _named_folder(given, job_number)
        values, checkpoint = given.values, None
        identity: dict[str, Any] = {"id": secrets.token_hex(6), "auto": []}
        if folder and resuming:
            cleanup.enter_context(held(folder))
            if (folder / _IDENTITY).exists():
                identity = json.loads((folder / _IDENTITY).read_bytes())
            stored = read_settings(folder / CONFIG, ()).values | dict.fromkeys(
                identity["auto"], AUTO
            )
            values, checkpoint = fitting.over_stored(stored, given), checkpoints.latest(folder, say)
        if values.get("mode", "train") != "train":
            raise Refused(f"mode={values['mode']} does not train. Leave it out.")
        found = probe(env_settings(values))
        if values.get("train.load_model_path") and not checkpoint:
            values = fitting.with_its_supports(values)
        config = resolve(values, found.codec.spec, found.episode_limit)
        if checkpoint:
            began -= _check_resume(config, found, checkpoint)
        elif config.train.load_model_path:
            fitting.check_starting_weights(config, found.codec, config.train.load_model_path)
        reanalyzers = sizing.reanalyzers(config)
        sizing.check_memory(config, found.codec.spec)
        _check_cluster(config)

        if folder is None:
            parent = Path("results", config.env.env, file_name(config.env.game)).absolute()
            if config.save_path:
                parent = named_path("save_path", config.save_path, flatten(config))
            label = f"{config.wandb.tag or config.tag}_seed{config.env.base_seed}"
            folder = new_folder(parent, label)
        if not resuming:
            cleanup.enter_context(held(folder))
            _check_free(folder)
        identity["auto"] = [name for name in HARDWARE_KEYS if values.get(name, AUTO) == AUTO]
        write_whole(folder / CONFIG, dump_config(config).encode())
        write_whole(folder / _IDENTITY, json.dumps(identity).encode())
        (folder / "summary.json").unlink(missing_ok=True)
    except OSError as error:
        raise Refused(f"The run folder (save_path) cannot be written: {error}") from None
    spec, spaces = found.codec.spec, found.codec.to_json()
    setup = Setup(config, spec, spaces, folder, began, reanalyzers, checkpoint, found.user_code)
    return Prepared(setup, identity["id"], values)


def _named_folder(given: Given, job_number: int | None) -> tuple[Path | None, bool]:
    """The run folder, if the user named it, and whether it holds a run to carry on."""
    resume, named = given.values.get("resume"), given.command_line.get("save_path")
    folder = None
    if named:
        folder = named_path("save_path", named, with_defaults(given.values))
        folder /= "" if job_number is None else str(job_number)
    if resume == AUTO:
        if folder is None:
            raise Refused("resume=auto needs save_path=FOLDER on the command line.")
        return folder, (folder / CONFIG).exists()
    if resume:
        run = Path(resume).absolute()
        if not (run / CONFIG).exists():
            raise Refused(f"resume={resume} is not a run folder: it has no {CONFIG}.")
        if folder and folder.resolve() != run.resolve():
            raise Refused(
                "A resumed run stays in its folder. Leave save_path out, or copy it first."
            )
        return run, True
    if folder:
        _check_free(folder)
    return folder, False


def _check_free(folder: Path) -> None:
    if holds_run(folder):
        raise Refused(
            f"save_path={folder} already holds a run. Carry it on with resume=auto, "
            "or choose another save_path."
        )


def _check_resume(config: Config, found: Probe, checkpoint: Path) -> float:
    """Returns the seconds that the run has taken so far."""
    manifest = checkpoints.manifest(checkpoint)
    before, run = stored_settings(manifest["settings"]), checkpoint.parents[1]
    fitting.check_unchanged(config, before, _FIXED, run)
    fitting.check_spaces(found.codec, manifest["spaces"], run)
    done, books = ledger.standing(checkpoint)
    stored = min(done.transitions, before["data.buffer_size"])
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
    return books.wall_seconds


def _check_cluster(config: Config) -> None:
    """Ray itself would try for minutes."""
    address = config.ray.address
    if address in (None, "auto") or config.ray.single_process:
        return
    host, _, port = str(address).rpartition(":")
    if "/" in host or not (host and port.isdigit() and int(port) < 65536):
        raise Refused(f"ray.address={address} must be auto or the head's host:port.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except OSError as error:
        raise Refused(f"ray.address={address} does not answer ({error}). Is Ray running?") from None
