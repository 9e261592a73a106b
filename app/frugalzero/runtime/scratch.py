"""A run's private temporary folder, and the environment that keeps a local Ray private."""

import fcntl
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

USERS_HOME = "FRUGALZERO_HOME"  # what roles get back, where Ray runs under a HOME of its own
_PREFIX = "frugalzero-"
# Ray puts sockets 66 characters below the folder, and their paths may have about 103.
_FIT_FOR_SOCKETS = re.compile(r"[\w/.-]{1,16}", re.ASCII)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Locked while in use, so that a later run can clear the folders of runs that were killed."""
    usual = tempfile.gettempdir()
    parent = Path(usual if _FIT_FOR_SOCKETS.fullmatch(usual) else "/tmp")
    for old in parent.glob(f"{_PREFIX}????????"):
        with suppress(OSError), _locked(old):
            if (old / "ray_bootstrap_config.yaml").exists():
                shutil.rmtree(old)
    folder = parent / f"{_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir(0o700)
    try:
        with _locked(folder, wait=True):
            # Without this file in its HOME, Ray probes the cloud providers' metadata addresses.
            (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
            (folder / "token").write_text(secrets.token_hex(32))
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, wait: bool = False) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def private_ray_environment(scratch: Path) -> dict[str, str]:
    """Must be in place before Ray is imported."""
    return {
        "HOME": str(scratch),
        USERS_HOME: os.environ.get("HOME", ""),
        "RAY_TMPDIR": str(scratch),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # the workers share our interpreter
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN_PATH": str(scratch / "token"),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback only
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # we hand out the GPUs ourselves
        "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the run
        "RAY_task_events_report_interval_ms": "0",  # a record of every call, which nobody reads
        "RAY_enable_metrics_collection": "0",
        "RAY_memory_monitor_refresh_ms": "0",
    }
