"""People share agents, runs and datasets. Code that those name runs only with this user's leave.

That is `trust_code`, or else that the user has named the same code before: on a command line, or
in an experiment file. Each such name leaves an empty file in the user's own folder.
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from frugalzero.errors import Refused
from frugalzero.host.folders import state_folder
from frugalzero.settings.given import Given
from frugalzero.settings.hidden import hidden_in
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import env_settings, with_defaults
from frugalzero.settings.schema import PARTS
from frugalzero.store import migrations
from frugalzero.store.folder import CONFIG

ACTING = ("encoder", "network", "planner")


def note_what_was_named(given: Given) -> None:
    own = {name: value for name, value in given.values.items() if name not in given.received}
    remember(own | given.command_line)


def remember(values: Mapping[str, Any]) -> None:
    for _, code in (*_code(values, ("env", "baseline", *PARTS)), *_entry_points(values)):
        with suppress(OSError):  # a full disk
            _mark(code).touch()


def require(values: Mapping[str, Any], groups: Iterable[str], source: object, leave: bool) -> None:
    """Refuses unless the code of these groups may run. `source` is the file that names it."""
    if leave:
        return
    imported = {f"module {name}" for name in list(sys.modules)}  # naming one runs nothing
    unknown = [
        shown
        for shown, code in _code(values, groups)
        if not (code in imported or _mark(code).exists())
    ]
    advice = ""
    if not unknown and "env" in groups and (entries := list(_entry_points(values))):
        from frugalzero.envs.gym import harmless

        env = env_settings(values)
        unknown = [
            entry for entry, code in entries if not (_mark(code).exists() or harmless(entry, env))
        ]
        modules = (entry.partition(":")[0].partition(".")[0] for entry in unknown)
        advice = f" Or name its module yourself: env.game={next(modules, '')}:{env.game}"
    if unknown:
        raise Refused(
            f"{source} would run code that you have not named before: {', '.join(unknown)}. "
            f"If you trust it, give trust_code=true.{advice}"
        )


def _code(values: Mapping[str, Any], groups: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each as a message shows it, and as it is remembered."""
    values = with_defaults(values)
    for group in groups:
        if group == "baseline":
            if controller := values["eval.baseline"]:
                yield f"eval.baseline={controller}", f"function {controller}"
            continue
        factory = values[f"{group}.factory"]
        if factory:
            yield f"{group}.factory={factory}", f"function {factory}"
        elif group == "env":
            if module := values["env.game"].rpartition(":")[0]:
                yield f"env.game={values['env.game']}", f"module {module}"
            if folder := values["env.import_path"]:  # it comes first in every import
                yield f"env.import_path={folder}", f"folder {folder}"
        # Or a file could hand this user's secrets to trusted code, with an address of its own.
        for hidden in hidden_in(values[f"{group}.kwargs"]) if factory or group == "env" else ():
            yield f"{hidden} in {group}.kwargs", f"argument {hidden}"


def _entry_points(values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if values.get("env.spec"):
        from frugalzero.envs.recorded import entry_points

        yield from ((each, f"entry point {each}") for each in entry_points(env_settings(values)))


def _mark(code: str) -> Path:
    digest = hashlib.sha256(code.encode(errors="surrogateescape")).hexdigest()
    return state_folder("named") / digest


def recognise_own_run(folder: Path) -> None:
    if migrations.was_made_here(folder):
        with suppress(Refused):
            remember(read_settings(folder / CONFIG, ()).values)
