"""`--cfg job`: the settings that a command would run with."""

import sys
from contextlib import ExitStack, redirect_stdout
from typing import Any

from frugalzero.errors import Refused
from frugalzero.loggers.terminal import say
from frugalzero.preflight import folders
from frugalzero.preflight.decision import decide
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import flatten
from frugalzero.settings.text import dump
from frugalzero.store.migrations import stamped


def show_job(given: Given, resolve: bool) -> None:
    """Unless it is to `resolve` them, each `${...}` is shown as it was written."""
    values: dict[str, Any] = with_defaults(given.values)
    if values["mode"] in ("train", "check"):
        try:
            with ExitStack() as cleanup:
                cleanup.enter_context(redirect_stdout(sys.stderr))  # environments print
                config = decide(given, _stored(given), cleanup, say).config
            values = flatten(config) | {name: values[name] for name in ("save_path", "resume")}
        except Refused as refusal:
            say(
                f"# Each `auto` stays, since this cannot run here: {' '.join(str(refusal).split())}"
            )
    say(dump(stamped(values | ({} if resolve else given.written))).rstrip("\n"))


def _stored(given: Given) -> folders.Stored | None:
    folder, resuming = (
        folders.named_folder(given, None) if given.values.get("resume") else (None, False)
    )
    return folders.read_stored(folder, say, set_aside=False) if folder and resuming else None
