"""Makes the runs that have no curve yet. One that was stopped carries on from its checkpoint."""

import json
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from reproduce import curves
from reproduce.plan import Job

ROOT = Path(__file__).parents[1]
CORES = 2


def run_missing(jobs: Sequence[Job], runs: Path, kept: Path) -> list[Job]:
    """Returns those that still have no curve."""
    describe = ["git", "-C", str(ROOT), "rev-parse", "--short", "HEAD"]
    commit = subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"
    stopped = Event()

    def make(job: Job) -> None:
        if stopped.is_set() or curves.path(kept, job).exists():
            return
        folder = runs / job.name
        _say(job, "started")
        if status := _train(job, folder):
            _say(job, f"ended with status {status}; see {folder}")
            return
        curves.write(kept, job, folder, commit)
        _say(job, "finished")

    with ThreadPoolExecutor(CORES) as pool:
        try:
            list(pool.map(make, jobs))
        except BaseException:
            stopped.set()  # Ctrl-C reaches the runs too, and they save
            raise
    return [job for job in jobs if not curves.path(kept, job).exists()]


def _say(job: Job, text: str) -> None:
    print(f"{job.name}: {text}\n", end="", flush=True)  # in one piece, beside other threads


def _train(job: Job, folder: Path) -> int:
    summary = folder / "summary.json"
    if summary.exists() and json.loads(summary.read_bytes())["status"] == "finished":
        return 0
    settings = [f"env.game={job.game}", f"env.base_seed={job.seed}", *job.settings]
    settings += [f"save_path={folder}", "resume=auto", "wandb.mode=disabled", "device=cpu"]
    settings += ["ray.single_process=true", "eval.videos=0"]
    command = [sys.executable, str(ROOT / "main.py"), *settings]
    return subprocess.run(command, stdout=subprocess.DEVNULL).returncode
