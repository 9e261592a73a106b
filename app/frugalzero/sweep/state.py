"""How a sweep's jobs stand. Kept in files, because a launcher may run them in other processes."""

import fcntl
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from frugalzero.errors import Interrupted, JobError, Refused
from frugalzero.host.signals import stopping_signals


@dataclass(frozen=True)
class SweepState:
    folder: Path
    queued: bool = False  # the jobs are a scheduler's, on other machines, and outlive the command

    def record(self, job_number: int, exit_status: int) -> None:
        (self.folder / f"{job_number}.status").write_text(str(exit_status))

    def stop(self, signal_number: int) -> None:
        """Start no more jobs, and pass the signal on, once, to those in other processes."""
        with suppress(FileExistsError):
            (self.folder / "stopped").symlink_to(str(int(signal_number)))  # made in one step
            for pid in self._running_pids() - {os.getpid()}:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal_number)

    @contextmanager
    def supervising(self) -> Iterator[None]:
        """Around the whole sweep. Raises a `JobError` unless every job finished."""
        previous = {number: signal.signal(number, self._on_signal) for number in stopping_signals()}
        try:
            yield
        except (Exception, SystemExit):
            # Optuna raises when no trial finished, and a launcher when its workers are stopped.
            outcomes = self._statuses().values()
            if not (self.stop_signal() or (outcomes and all(outcomes))):
                raise
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
        if stop_signal := self.stop_signal():
            left = "No longer waiting. The submitted jobs go on, until you end them with scancel."
            raise Interrupted(left if self.queued else "The sweep was stopped.", stop_signal)
        statuses = self._statuses()
        if failed := {number: status for number, status in statuses.items() if status}:
            kind = Refused if set(failed.values()) == {Refused.exit_status} else JobError
            numbers = ", ".join(f"#{number}" for number in sorted(failed))
            raise kind(f"{len(failed)} of {len(statuses)} jobs failed: {numbers}.")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around one job. Ends the sweep, by an exit that Hydra lets through, once stopped."""
        if self.queued:
            yield
            return
        marker = self.folder / f"{os.getpid()}.pid"
        with (self.folder / "lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            marker.touch()
            try:
                if self.stop_signal():
                    raise SystemExit
                yield
            finally:
                marker.unlink()
                if stop_signal := self.stop_signal():
                    # joblib kills its workers when one exits, so let the others save first.
                    fcntl.flock(lock, fcntl.LOCK_UN)
                    fcntl.flock(lock, fcntl.LOCK_EX)
                    sys.exit(128 + stop_signal)

    def _on_signal(self, signal_number: int, _frame: object) -> None:
        self.stop(signal_number)
        if not self._running_pids() - {os.getpid()}:
            sys.exit(128 + signal_number)

    def stop_signal(self) -> int | None:
        link = self.folder / "stopped"
        return int(link.readlink().name) if link.is_symlink() else None

    def _running_pids(self) -> set[int]:
        return {int(path.stem) for path in self.folder.glob("*.pid")}

    def _statuses(self) -> dict[int, int]:
        return {int(path.stem): int(path.read_text()) for path in self.folder.glob("*.status")}
