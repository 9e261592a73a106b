"""A sweep under Hydra's submitit launchers, whose jobs may be pre-empted and started again."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from frugalzero.errors import Interrupted, JobError, Refused
from frugalzero.host.signals import StoppedInWandb
from frugalzero.loggers.terminal import say
from frugalzero.settings.given import Given
from frugalzero.settings.hiding import escaped
from frugalzero.settings.resolve import with_defaults
from frugalzero.settings.schema import AUTO
from frugalzero.store.folder import new_folder, write_whole
from frugalzero.sweep.state import SweepState

SLURM = "submitit_slurm"
# Hydra's own default gives a job up at its first time limit.
DEFAULTS: dict[str | None, list[str]] = {SLURM: ["hydra.launcher.max_num_timeout=100"]}


class _Preempted(BaseException):
    """The job has saved, and is neither finished nor failed."""


def chosen_launcher(hydras: list[str]) -> str | None:
    """The name of the submitit launcher, if Hydra's overrides choose one."""
    names = [text.partition("=")[2] for text in hydras if text.startswith("hydra/launcher=")]
    return names[-1] if names and names[-1] in (SLURM, "submitit_local") else None


@contextmanager
def shared_folder(parent: Path) -> Iterator[Path]:
    """Beside the runs, where every node reaches it. It is kept, for the jobs' output."""
    try:
        from submitit.core.utils import FailedJobError, UncompletedJobError

        folder = new_folder(parent.absolute() / "submitit", "sweep")
    except ModuleNotFoundError:
        raise Refused('The submitit launchers need, in a clone: pip install ".[sweep]"') from None
    except OSError as error:
        raise Refused(f"The sweep's folder (save_path) cannot be written: {error}") from None
    say(f"The jobs' output goes to {folder / '.submitit'}")
    try:
        yield folder
    except (FailedJobError, UncompletedJobError) as error:
        raise JobError(f"{str(error).strip()}\nresume=auto carries on what has started.") from None


@contextmanager
def requeuing() -> Iterator[None]:
    """Submitit would requeue at once at its warning, and ignore SIGTERM. Both now save first."""
    warning = signal.Signals["SIG" + os.environ.get("SUBMITIT_PREEMPT_SIGNAL", "USR2")]
    warned = False

    def warn(*_: object) -> None:
        nonlocal warned
        warned = True
        signal.raise_signal(signal.SIGTERM)

    def stop(number: int, _: object) -> None:  # until the run takes the signal over
        raise _Preempted

    requeue: Any = signal.signal(warning, warn)
    bypass = signal.signal(signal.SIGTERM, stop)
    try:
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, bypass)
            signal.signal(warning, bypass)
    except _Preempted:
        if warned:
            requeue(warning, None)
        sys.exit(128 + signal.SIGTERM)  # without a result: Slurm requeues what it has pre-empted


def run(given: Given, number: int, state: SweepState) -> float | None:
    from frugalzero.commands import run_job

    try:
        if with_defaults(given.values)["mode"] != "train":
            return run_job(given, number)
        return run_job(_in_its_folder(given, number, state.folder / f"{number}.folder"), None)
    except Interrupted as error:
        if isinstance(error, StoppedInWandb):
            raise
        say(str(error), error=True)
        raise _Preempted from None


def _in_its_folder(given: Given, number: int, note: Path) -> Given:
    """A job's first start chooses its folder, and each later one carries on there."""
    from frugalzero.preflight import folders

    if not note.exists():
        folder, _ = folders.named_folder(given, number)
        write_whole(note, bytes(folder or folders.unnamed_folder(with_defaults(given.values))))
    path = escaped(note.read_text(errors="surrogateescape"))
    return replace(given, command_line=given.command_line | {"save_path": path, "resume": AUTO})
