"""A training run's W&B run.

The client lives in a process of its own (`wandb_client.py`). There its start costs training no
time, it cannot touch our streams, signals or environment, and a hang can be ended.
"""

import dataclasses
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

import psutil

from frugalzero.loggers.grouping import experiment
from frugalzero.settings.schema import Config, flatten

FINISH_SECONDS = 60.0
STOP = "stop"


class WandbLog:
    """Only `finish` waits, and no method raises. `say` is also called from another thread."""

    def __init__(
        self, config: Config, folder: Path, run_id: str, say: Callable[[str], None]
    ) -> None:
        self._say = say
        self.stop_pressed = False  # in the dashboard
        self._home = folder.absolute() / "wandb"
        self._scratch = self._home / "tmp"
        self._outbox: SimpleQueue[str | None] = SimpleQueue()
        self._client: subprocess.Popen[str] | None = None
        if config.wandb.mode == "disabled":
            return
        try:
            self._client = client = self._launch(online_by_choice=config.wandb.mode == "online")
        except OSError as error:
            say(f"W&B could not start ({error}). Training goes on without it.")
            return
        self._listener = threading.Thread(target=self._listen, args=(client.stdout,), daemon=True)
        self._listener.start()
        threading.Thread(target=self._feed, args=(client.stdin,), daemon=True).start()
        settings = json.dumps(experiment(flatten(config)), default=_plain)
        self._send(
            "start",
            mode=config.wandb.mode,
            driver=os.getpid(),
            dir=self._home.parent,
            id=run_id,
            project=config.wandb.project,
            name=config.run_name,
            # W&B refuses a group's name above 128 characters.
            group=f"{config.run_name[:120]}-{hashlib.sha256(settings.encode()).hexdigest()[:6]}",
            config=dataclasses.asdict(config),
        )

    def log(self, row: Mapping[str, Any], index: int) -> None:
        """`index` is the row's line number in metrics.jsonl."""
        self._send("log", row=dict(row), index=index)

    def video(self, name: str, path: Path) -> None:
        """Add an MP4 file to the latest row."""
        self._send("video", name=name, path=path.absolute())

    def finish(self, summary: Mapping[str, Any]) -> None:
        client = self._client
        if client is None:
            return
        self._send("finish", summary=dict(summary))
        self._client = None
        self._outbox.put(None)
        try:
            client.wait(FINISH_SECONDS)
        except subprocess.TimeoutExpired:
            self._say(
                f"W&B did not finish in {FINISH_SECONDS:g} s. `wandb sync` can upload the rest "
                f"from {self._home}."
            )
        finally:
            if client.poll() is None:
                _kill_tree(client.pid)
                client.wait()
            self._listener.join(1)
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _launch(self, online_by_choice: bool) -> subprocess.Popen[str]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        environment = os.environ | {
            # Relative, because W&B puts a socket there, whose path may have only about 100 bytes.
            "TMPDIR": self._scratch.name,
            "WANDB_CACHE_DIR": str(self._home / "cache"),
            "WANDB_DATA_DIR": str(self._home / "cache"),
            "WANDB_DIR": str(self._home.parent),
            "PYTHONIOENCODING": "utf-8:surrogateescape",
        }
        environment.pop("WANDB_SERVICE", None)  # that of a program which calls `train`
        if not online_by_choice:
            environment["WANDB_ERROR_REPORTING"] = "false"
        with (self._home / "client.log").open("a") as log:
            return subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("wandb_client.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._home,
                env=environment,
                encoding="utf-8",
                errors="surrogateescape",
                start_new_session=True,  # Ctrl-C is for the driver, which then calls `finish`
            )

    def _send(self, call: str, **arguments: Any) -> None:
        if self._client and self._client.poll() is None:
            self._outbox.put(json.dumps([call, arguments], default=_plain))

    def _feed(self, pipe: IO[str]) -> None:
        with suppress(OSError), pipe:
            for message in iter(self._outbox.get, None):
                print(message, file=pipe, flush=True)

    def _listen(self, pipe: IO[str]) -> None:
        with pipe:
            for line in pipe:
                if line == f"{STOP}\n":
                    self.stop_pressed = True
                else:
                    self._say(line.rstrip("\n"))
        if self._client:
            self._say(f"W&B stopped; see {self._home / 'client.log'}. Training goes on without it.")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()
