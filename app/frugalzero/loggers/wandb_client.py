"""The process that talks to W&B, run as a script by `WandbLog`.

It reads calls from stdin, one `[method, arguments]` of JSON a line, and writes lines for the user
to stdout, or `STOP`. The end of stdin without a `finish` means that the driver has died.
"""

import json
import os
import shlex
import signal
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

import wandb

from frugalzero.loggers.wandb_log import STOP
from frugalzero.store.folder import read_rows, write_whole

CONNECT_SECONDS = 20.0
ORPHAN_SECONDS = 5.0
_LEAD = "wandb/step_lead"
EXIT_CODES = {"finished": 0, "failed": 1, "interrupted": 255}  # W&B shows 255 as "killed"


class Client:
    def __init__(self, mode: str, driver: int, **identity: Any) -> None:
        self._folder, self._online = Path(identity["dir"]), False
        self._step = self._lead = 0  # the first step not yet taken, and steps less line numbers
        found = wandb.setup().settings  # from W&B's own variables and files
        reason = ""
        if mode == "auto" and found.mode in ("offline", "dryrun", "disabled"):
            mode = "disabled" if found.mode == "disabled" else "offline"
        elif mode != "offline" and not _logged_in(found):
            mode, reason = "offline", " (not logged in)"
        if mode in ("auto", "online"):
            try:
                self._run = _open("online", driver, identity)
                self._run.log({}, commit=False)  # only then does it know the server's step
                self._online, self._step = True, self._run.step
                with suppress(OSError, ValueError):
                    self._lead = int((self._folder / _LEAD).read_text())
                _say(f"W&B: {self._run.url}")
                return
            except Exception as error:
                traceback.print_exc()
                wandb.teardown()
                mode, reason = "offline", f" (could not connect: {_brief(error)})"
        self._run = _open(mode, driver, identity)
        if mode == "offline":
            parts = shlex.quote(str(Path(identity["dir"], "wandb"))) + "/offline-run-*"
            _say(f"W&B logs offline{reason}. To upload: wandb sync {parts}")

    def log(self, row: dict[str, Any], index: int) -> None:
        """W&B drops a step that it has passed. So once a run goes back, steps lead the lines."""
        expected = self._step - self._lead
        if index < expected:
            self._lead = self._step - index
            if self._online:
                write_whole(self._folder / _LEAD, str(self._lead).encode())
        # These never reached the server, before a crash.
        behind = self._online and expected < index
        missed = read_rows(self._folder, max(0, expected), index) if behind else ()
        for line, values in [*missed, (index, row)]:
            # Left open until the next row, so that a video can join it. A step of the video's own
            # would be that of the next row, which W&B would then drop.
            self._run.log(values, step=line + self._lead, commit=False)
        self._step = index + self._lead + 1

    def video(self, name: str, path: str) -> None:
        self._run.log({name: wandb.Video(path, format="mp4")}, commit=False)

    def finish(self, summary: dict[str, Any]) -> None:
        self._run.summary.update(summary)
        self._run.finish(EXIT_CODES[summary["status"]])


def _logged_in(found: wandb.Settings) -> bool:
    # `wandb.login` would ask the server, and the user.
    from wandb.sdk.lib.wbauth import read_netrc_auth

    with suppress(wandb.Error):  # a malformed key
        return bool(
            found.api_key or found.identity_token_file or read_netrc_auth(host=found.base_url)
        )
    return False


def _open(mode: Any, driver: int, identity: dict[str, Any]) -> wandb.Run:
    settings = wandb.Settings(
        console="off",
        silent=True,
        init_timeout=CONNECT_SECONDS,
        # These would describe this script, not the training.
        x_disable_meta=True,
        disable_git=True,
        save_code=False,
        x_save_requirements=False,
        # The system monitor may ask other hosts about the machine.
        x_disable_stats=mode != "online",
        x_disable_machine_info=mode != "online",
        x_stats_pid=driver,
    )
    run = wandb.init(
        mode=mode, resume="allow", allow_val_change=True, settings=settings, **identity
    )
    run.define_metric("frames")
    run.define_metric("*", step_metric="frames")
    return run


def _brief(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0]


def _say(text: str) -> None:
    with suppress(OSError):
        print(text, flush=True)


def _receive(calls: IO[str], inbox: SimpleQueue[tuple[str, dict[str, Any]]], driver: int) -> None:
    for line in calls:
        if line.endswith("\n"):
            inbox.put(json.loads(line))
    inbox.put(("finish", {"summary": {"status": "failed"}}))  # unless a `finish` came before
    # While the driver lives, it ends a client that hangs. W&B's service ends with this process.
    while os.getppid() == driver:
        time.sleep(0.5)
    time.sleep(ORPHAN_SECONDS)
    os._exit(1)


def main() -> None:
    # Not `sys.stdin`: Python aborts at exit if a thread is still reading that.
    calls = os.fdopen(os.dup(0))
    _, start = json.loads(calls.readline())
    inbox: SimpleQueue[tuple[str, dict[str, Any]]] = SimpleQueue()
    threading.Thread(target=_receive, args=(calls, inbox, start["driver"]), daemon=True).start()
    signal.signal(signal.SIGINT, lambda *_: _say(STOP))  # how W&B passes on its Stop button
    client = Client(**start)
    call, failed = "", set()
    while call != "finish":
        call, arguments = inbox.get()
        try:
            getattr(client, call)(**arguments)
        except Exception as error:
            if call not in failed:
                failed.add(call)
                traceback.print_exc()
                _say(f"W&B's {call} failed: {_brief(error)}")


if __name__ == "__main__":
    main()
