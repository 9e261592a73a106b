"""`mode=train`: one run, from its settings to its summary."""

import json
import shlex
import signal
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any

from frugalzero.errors import Interrupted, JobError, RunFailed
from frugalzero.jobs.path import choose_path, describe_path
from frugalzero.jobs.preparing import Prepared, prepare
from frugalzero.jobs.signals import Signals
from frugalzero.outputs import diagnosis
from frugalzero.outputs.console import Console
from frugalzero.outputs.folder import write_whole
from frugalzero.outputs.progress import Progress
from frugalzero.outputs.wandb_log import WandbLog
from frugalzero.roles.monitor import News
from frugalzero.settings import hardware
from frugalzero.settings.given import Given


def train_job(given: Given, job_number: int | None) -> dict[str, Any]:
    """Returns the summary of a finished run; any other end raises a `JobError`."""
    notes = []
    if given.ignored:
        notes.append(f"Ignored, since they do nothing here: {', '.join(given.ignored)}")
    with ExitStack() as cleanup:
        prepared = prepare(given, job_number, cleanup, notes.append)
        return _Run(prepared, cleanup).run(notes)


class _Run:
    """The driver's side of a run: the console, the logs, W&B and the summary."""

    def __init__(self, prepared: Prepared, cleanup: ExitStack) -> None:
        self.setup, self.folder = prepared.setup, prepared.setup.folder
        self.given = prepared.values
        self.running = self.told_stopping = False
        self.signals = cleanup.enter_context(Signals(lambda: self.running))
        self.console = Console(self.setup.config)
        self.wandb = WandbLog(self.setup.config, self.folder, prepared.run_id, self.say)
        self.news = News(Progress(0, 0, 0, 0.0, None, None), {}, None)

    @property
    def stop_wanted(self) -> bool:
        if self.signals.received and not self.told_stopping:
            self.told_stopping = True
            self.say("Saving a checkpoint, then stopping. Ctrl-C again stops at once.")
        return self.told_stopping

    def hear(self, news: News) -> None:
        self.news = news
        self.console.update(news.progress)
        for note in news.notes:
            self.say(note)
        for index, row in news.rows:
            self.wandb.log(row, index)
        for video in news.videos:
            self.wandb.video(f"final/{video.stem}", video)

    def say(self, text: str) -> None:
        self.console.say(text)
        self.log("driver", text)

    def log(self, role: str, text: str) -> None:
        # A full disk is for the checkpoint to report.
        path = self.folder / "logs" / f"{role}.log"
        with suppress(OSError), path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text.rstrip()}\n")

    def locate(self, roles: list[dict[str, Any]]) -> None:
        with suppress(OSError):
            write_whole(self.folder / "logs" / "roles.json", json.dumps(roles, indent=1).encode())

    def _choose_path(self) -> None:
        self.setup = choose_path(self.setup, self.given, self.say, lambda: self.stop_wanted)
        self.log("driver", f"Path: {describe_path(self.setup)}")
        if number := self.signals.received:
            raise Interrupted(f"Stopped by {signal.Signals(number).name}.", number)

    def run(self, notes: list[str]) -> dict[str, Any]:
        config, error = self.setup.config, None
        with self.console:
            verb = "Resuming" if self.setup.checkpoint else "Training"
            for line in (f"{verb} {config.env.game} on {config.device}, in {self.folder}", *notes):
                self.say(line)
            try:
                self.running = True
                self._choose_path()
                # Imported only when used: the single process brings Numba with it.
                runtime = "single" if config.ray.single_process else "launcher"
                import_module(f"frugalzero.runtime.{runtime}").run(self.setup, self)
            except JobError as caught:
                error = caught
            finally:
                self.running = False
        number = self.signals.received
        if error is None and self.news.final_score is None:
            error = Interrupted(f"Stopped by {signal.Signals(number or 2).name}.", number or 2)
        summary = self._summary(error)
        try:
            write_whole(self.folder / "summary.json", json.dumps(summary, indent=1).encode())
        except OSError as caught:
            error = error or RunFailed(f"The summary could not be written: {caught}")
        self.wandb.finish(summary)
        folder = shlex.quote(str(self.folder))
        if error:
            error.args = (
                f"{error}\nTo carry on: {diagnosis.program()} resume={folder}",
                *error.args[1:],
            )
            self.log("driver", str(error))
            raise error
        for line in diagnosis.closing_lines(config, summary, folder):
            self.say(line)
        if number:  # it came too late to matter here, but a sweep must still end
            raise Interrupted("The run had finished when it was told to stop.", number)
        return summary

    def _summary(self, error: JobError | None) -> dict[str, Any]:
        progress = self.news.progress
        ended = "interrupted" if isinstance(error, Interrupted) else "failed"
        return {
            "status": ended if error else "finished",
            "transitions": progress.transitions,
            "frames": progress.frames,
            "updates": progress.updates,
            "wall_seconds": round(time.time() - self.setup.started, 3),
            "final_score": self.news.final_score,
            "best_score": progress.best_score,
            "folder": str(self.folder),
            "seconds": {name: round(spent, 3) for name, spent in sorted(self.news.seconds.items())},
            "versions": hardware.versions(),
            "hardware": hardware.describe(self.setup.config.device),
            "path": describe_path(self.setup),
        }
