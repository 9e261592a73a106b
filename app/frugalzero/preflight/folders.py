"""Which folder a run takes. We replace only what we wrote, and only when carrying it on."""

import json
import os
import secrets
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from frugalzero.errors import Refused
from frugalzero.settings.given import Given
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import AUTO
from frugalzero.store import checkpoints, migrations, trust
from frugalzero.store.folder import (
    AGENT,
    BEST,
    CONFIG,
    IDENTITY,
    file_name,
    in_the_way,
    new_folder,
)
from frugalzero.store.paths import lasting, named_path


class Stored(NamedTuple):
    """What a folder remembers of its run."""

    settings: dict[str, Any]  # with `auto` where the hardware chose
    run_id: str  # W&B's
    checkpoint: Path | None
    typed: Sequence[str] = ()  # the words of its command lines


def new_run_id() -> str:
    """`wandb agent` has chosen the id already, and its client takes no other."""
    in_sweep = os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")
    return in_sweep or secrets.token_hex(6)


def named_folder(given: Given, job_number: int | None) -> tuple[Path | None, bool]:
    """The run folder, if the user named it, and whether it holds a run to carry on."""
    resume, named = given.values.get("resume"), given.command_line.get("save_path")
    folder = None
    if named:
        folder = named_path("save_path", named, with_defaults(given.values))
        folder /= "" if job_number is None else str(job_number)
    if resume == AUTO:
        if folder is None:
            raise Refused("resume=auto needs save_path=FOLDER on the command line.")
    elif resume:
        run = lasting(Path(resume))
        if folder and folder.resolve() != run.resolve():
            raise Refused(
                "A resumed run stays in its folder. Leave save_path out, or copy it first."
            )
        folder = run
    if folder is None:
        return None, False
    if resume not in (None, AUTO) and not ((folder / CONFIG).exists() or checkpoints.exist(folder)):
        raise Refused(f"resume={resume} is not a run folder: it has no {CONFIG}.")
    if resume and _is_resumable(folder):
        return folder, True
    if resume not in (None, AUTO):
        raise Refused(f"resume={resume} is not a run folder: it has no {IDENTITY}.")
    check_free(folder)
    return folder, False


def unnamed_folder(values: dict[str, Any]) -> Path:
    """A new folder, for a run whose command line names none."""
    parent = lasting(Path("results", values["env.env"], file_name(values["env.game"])))
    if values["save_path"]:
        parent = named_path("save_path", values["save_path"], values)
    label = f"{values['wandb.tag'] or values['tag']}_seed{values['env.base_seed']}"
    return new_folder(parent, label)


def _is_resumable(folder: Path) -> bool:
    if checkpoints.exist(folder):
        return True
    started = (folder / IDENTITY).exists()
    # The agent is written after a checkpoint, so that has been there, and is gone.
    if (folder / AGENT).exists() or ((folder / BEST).exists() and not started):
        agent = shlex.quote(str(folder / (AGENT if (folder / AGENT).exists() else BEST)))
        raise Refused(
            f"{folder} has a trained agent but no checkpoint, so it cannot be carried on. To start "
            f"a new run from its weights, in another folder, use train.load_model_path={agent}."
        )
    return started


def check_free(folder: Path) -> None:
    if checkpoints.exist(folder) or (folder / IDENTITY).exists():
        raise Refused(
            f"save_path={folder} already holds a run. Carry it on with resume=auto, "
            "or choose another save_path."
        )
    if names := in_the_way(folder):
        raise Refused(
            f"save_path={folder} already holds {', '.join(names)}, which a run would replace. "
            "Choose another save_path."
        )


def read_stored(folder: Path, say: Callable[[str], None], set_aside: bool = True) -> Stored:
    """`set_aside`: damaged checkpoints are renamed."""
    trust.recognise_own_run(folder)
    checkpoint = checkpoints.latest(folder, say, set_aside)
    settings = checkpoints.settings(checkpoint) if checkpoint else {}
    if (folder / CONFIG).exists():
        settings = migrations.resumed(read_settings(folder / CONFIG, ()).values, settings)
    elif checkpoint:
        say(f"{folder / CONFIG} is missing. Using the settings in the checkpoint.")
    try:
        identity = json.loads((folder / IDENTITY).read_bytes())
        chosen = {name: AUTO for name in settings if name in identity["auto"]}
        typed = list(map(str, identity.get("typed", ())))
        return Stored(settings | chosen, str(identity["id"]), checkpoint, typed)
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        say(
            f"{folder / IDENTITY} is damaged or missing. W&B gets a new run, and the hardware "
            f"settings stay as in {CONFIG}."
        )
        return Stored(settings, new_run_id(), checkpoint)
