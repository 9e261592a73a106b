"""`mode=train`: one run, from its settings to its summary."""

import json
import shlex
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from frugalzero.errors import Interrupted, JobError, RunFailed
from frugalzero.host import hardware
from frugalzero.host.signals import Signals, StoppedInWandb
from frugalzero.loggers import diagnosis
from frugalzero.loggers.console import Console
from frugalzero.loggers.progress import Progress
from frugalzero.loggers.scores import interval
from frugalzero.loggers.wandb_log import WandbLog
from frugalzero.preflight.path import choose_path, describe_path
from frugalzero.preflight.run import Prepared, prepare
from frugalzero.roles import ledger
from frugalzero.roles.monitor import Status
from frugalzero.runtime.driver import RoleLost
from frugalzero.settings import recipes
from frugalzero.settings.given import Given
from frugalzero.store import checkpoints
from frugalzero.store.folder import DATASET, SUMMARY, Anchor, is_recorded, write_whole
from frugalzero.store.migrations import stamped


def train_job(given: Given, job_number: int | None) -> dict[str, Any]:
    """Returns the summary of a finished run; any other end raises a `JobError`."""
    notes = []
    if given.ignored:
        notes.append(f"Ignored, since they do nothing here: {', '.join(given.ignored)}")
    with ExitStack() as cleanup:
        prepared = prepare(given, job_number, cleanup, notes.append)
        if prepared.setup.config.recipe and not prepared.setup.checkpoint:
            notes.insert(
                0, f"Recipe: {recipes.described(prepared.setup.config, prepared.setup.spec)}"
            )
        if logged := prepared.setup.config.data.logged_transitions:
            notes.append(f"With {logged:,} logged transitions, apart from the budget.")
        return _Run(prepared, cleanup).run(notes)


class _Run:
    """The driver's side of a run: the console, the logs, W&B and the summary."""

    def __init__(self, prepared: Prepared, cleanup: ExitStack) -> None:
        self.setup, self.folder = prepared.setup, Anchor(prepared.setup.folder)
        self.given, self.gpus = prepared.values, prepared.gpus
        self.restarts: list[dict[str, Any]] = []
        self.running = self.told_stopping = False
        self.rig = prepared.rig
        self.signals = cleanup.enter_context(Signals(lambda: self.running, self._close_rig))
        self.console = Console(self.setup.config)
        self.wandb = WandbLog(self.setup.config, self.setup.folder, prepared.run_id, self.say)
        self.charts: list[Callable[[dict[str, Any], int], None]] = [self.wandb.log]
        self.charts.append(lambda row, _: prepared.listener.hear(row, self.say))
        if self.setup.config.log.tensorboard:
            from frugalzero.loggers.tensorboard_log import TensorBoardLog

            board = TensorBoardLog(self.setup, self.folder.path, self.say)
            self.charts.append(cleanup.enter_context(closing(board)).log)
        self.status = Status(Progress(0, 0, 0, 0.0, None, None), {})

    @property
    def stop_wanted(self) -> bool:
        if (self.signals.received or self.wandb.stop_pressed) and not self.told_stopping:
            self.told_stopping = True
            self._close_rig()
            self.say("Saving a checkpoint, then stopping. Ctrl-C again stops at once.")
        return self.told_stopping

    def _close_rig(self) -> None:
        if self.rig:
            self.rig.close_environments()

    def hear(self, status: Status) -> None:
        self.status = status
        self.console.update(status.progress)
        for note in status.notes:
            self.say(note)
        for index, row in status.rows:
            for chart in self.charts:
                chart(row, index)
        for video in status.videos:
            self.wandb.video(f"final/{video.stem}", self.folder.name / video)

    def say(self, text: str) -> None:
        self.console.say(text)
        self.log("driver", text)

    def log(self, role: str, text: str) -> None:
        # A full disk is for the checkpoint to report.
        path = self.folder.path / "logs" / f"{role}.log"
        with suppress(OSError), path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text.rstrip()}\n")

    def locate(self, roles: list[dict[str, Any]]) -> None:
        with suppress(OSError):
            write_whole(
                self.folder.path / "logs" / "roles.json", json.dumps(roles, indent=1).encode()
            )

    def _choose_path(self) -> None:
        chosen = choose_path(self.setup, self.given, self.say, lambda: self.stop_wanted)
        self.setup = replace(chosen, folder=self.folder.name)
        self.log("driver", f"Path: {describe_path(self.setup, chosen.config.train.compile)}")
        if self.stop_wanted:
            raise self._interruption()

    def _interruption(self) -> Interrupted:
        if self.wandb.stop_pressed and not self.signals.received:
            return StoppedInWandb()
        number = self.signals.received or signal.SIGINT
        return Interrupted(f"Stopped by {signal.Signals(number).name}.", number)

    def _train(self) -> None:
        config = self.setup.config
        # Imported only when used: the single process brings Numba with it.
        runtime = "single" if config.ray.single_process else "launcher"
        while True:
            try:
                import_module(f"frugalzero.runtime.{runtime}").run(self.setup, self)
                return
            except RoleLost as loss:
                if self.stop_wanted:  # a scheduler may have ended the roles with the same signal
                    self.say(str(loss))
                    return
                if len(self.restarts) == (most := config.watchdog.max_restarts):
                    note = f"\nThe run was restarted {most} times (watchdog.max_restarts)."
                    raise RunFailed(f"{loss}{note * bool(most)}") from None
                self._go_back(str(loss))

    def _go_back(self, cause: str) -> None:
        """To the last checkpoint, after a role was lost."""
        folder = self.folder.name
        checkpoint = checkpoints.latest(folder, self.say)
        kept = ledger.standing(checkpoint)[0].updates if checkpoint else 0
        unproven = {} if is_recorded(folder, self.setup.unproven) else self.setup.unproven
        self.setup = replace(self.setup, folder=folder, checkpoint=checkpoint, unproven=unproven)
        made = max(kept, self.status.progress.updates)
        self.restarts.append({"cause": cause, "at_update": made, "from_update": kept})
        self.say(f"{cause} Restarting the run from update {kept:,}.")

    def _save_dataset(self, spaces: tuple[Any, Any] | None) -> None:
        from frugalzero.datasets.saving import save_dataset

        try:
            name = save_dataset(self.folder.path, spaces)
        except OSError as error:
            raise RunFailed(f"{self.folder.name / DATASET} cannot be written: {error}.") from None
        self.say(f"Minari dataset: {self.folder.name / name}")

    def run(self, notes: list[str]) -> dict[str, Any]:
        config, error = self.setup.config, None
        with self.console:
            verb = "Resuming" if self.setup.checkpoint else "Training"
            for line in (
                f"{verb} {config.env.game} on {config.device}, in {self.folder.name}",
                *notes,
            ):
                self.say(line)
            try:
                self.running = True
                self._choose_path()
                saves = config.data.save_as_dataset
                spaces = self.rig.ask("spaces") if self.rig and saves else None
                self._train()
                self._close_rig()
                if self.status.finished and saves:
                    self._save_dataset(spaces)
            except JobError as caught:
                error = caught
            finally:
                self._close_rig()
                self.running = False
        number = self.signals.received
        if error is None and not self.status.finished:
            error = self._interruption()
        summary = stamped(self._summary(error))
        untouched = not is_recorded(self.folder.path, self.setup.unproven) and bool(error)
        try:
            if not untouched:
                write_whole(self.folder.path / SUMMARY, json.dumps(summary, indent=1).encode())
        except OSError as caught:
            cause = caught.strerror
            error = error or RunFailed(f"{self.folder.name / SUMMARY} cannot be written: {cause}.")
        self.wandb.finish(summary)
        folder = shlex.quote(str(self.folder.name))
        if error:
            if untouched:
                advice = "The new settings made no update, so the run is as it was. To carry on"
            elif checkpoints.exist(self.folder.path):
                advice = "To carry on"
            else:
                advice = "There is no checkpoint yet. To start again"
            command = f"{diagnosis.program()} resume={folder}"
            error.args = (f"{error}\n{advice}: {command}", *error.args[1:])
            self.log("driver", str(error))
            raise error
        for line in diagnosis.closing_lines(config, summary, folder):
            self.say(line)
        if number:  # it came too late to matter here, but a sweep must still end
            raise Interrupted("The run had finished when it was told to stop.", number)
        return summary

    def _summary(self, error: JobError | None) -> dict[str, Any]:
        progress, final = self.status.progress, self.status.final
        ended = "interrupted" if isinstance(error, Interrupted) else "failed"
        return {
            "status": ended if error else "finished",
            "transitions": progress.transitions,
            "logged_transitions": self.setup.config.data.logged_transitions,
            "frames": progress.frames,
            "updates": progress.updates,
            "wall_seconds": round(time.time() - self.setup.started, 3),
            "final_score": final.get("score"),
            "final_interval": interval(final.get("scores", ())),
            "best_score": progress.best_score,
            "cut_off": final.get("cut_off", 0),
            "final": final,
            "restarts": self.restarts,
            "folder": str(self.folder.name),
            "seconds": {
                name: round(spent, 3) for name, spent in sorted(self.status.seconds.items())
            },
            "versions": hardware.versions(),
            "hardware": hardware.describe(self.setup.config.device, self.gpus),
            "path": describe_path(self.setup, self.status.compiled),
        }
