"""Makes the runs that have no curve yet. One that was stopped carries on from its checkpoint."""

import json
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event, Lock

from benchmarks import peers
from frugalzero.host import hardware
from reproduce import curves, searches
from reproduce.plan import Job

ROOT = Path(__file__).parents[1]
CORES = 2
_ZOO = ["torch==2.13.0", "rl_zoo3==2.9.2", "gymnasium[box2d,mujoco]==1.4.0", "mujoco==4.2.0"]
_installing = Lock()


def run_missing(jobs: Sequence[Job], runs: Path, kept: Path) -> list[Job]:
    """Returns those that still have no curve."""
    describe = ["git", "-C", str(ROOT), "rev-parse", "--short", "HEAD"]
    commit = subprocess.run(describe, capture_output=True, text=True).stdout.strip() or "unknown"
    stopped = Event()

    def make(job: Job) -> None:
        if stopped.is_set() or curves.path(kept, job).exists():
            return
        folder = runs / job.name
        if job.as_long_as:
            if not curves.path(kept, job.as_long_as).exists():
                _say(job, f"needs the time of {job.as_long_as.name}")
                return
            seconds = curves.read(kept, job.as_long_as).wall_seconds
            job = job._replace(settings=(*job.settings, f"{seconds:g}s"))
        _say(job, "started")
        if status := _train(job, folder) or _play_again(job, folder):
            _say(job, f"ended with status {status}; see {folder}")
            return
        curves.write(kept, job, folder, commit)
        _say(job, "finished")

    with ThreadPoolExecutor(CORES) as pool:
        try:
            for timed in (False, True):  # a timed peer needs the seconds of our finished run
                list(pool.map(make, [job for job in jobs if bool(job.as_long_as) == timed]))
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
    command = _peer(job, folder) if job.peer else _ours(job, folder)
    return subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL).returncode


def _play_again(job: Job, folder: Path) -> int:
    if not job.other_searches:
        return 0
    return subprocess.run([sys.executable, "-m", searches.__name__, folder], cwd=ROOT).returncode


def _ours(job: Job, folder: Path) -> list[object]:
    settings = [f"env.game={job.game}", f"env.base_seed={job.seed}", *job.settings]
    settings += [f"save_path={folder}", "resume=auto", "wandb.mode=disabled", "device=cpu"]
    settings += ["ray.single_process=true", "eval.videos=0"]
    return [sys.executable, ROOT / "main.py", *settings]


def _peer(job: Job, folder: Path) -> list[object]:
    with _installing:
        python = peers.python_with("sb3", [*_ZOO, "minatar==1.0.15"])
    run = [*job.settings, job.seed, folder, hardware.describe()["processor"]]
    return [python, peers.FOLDER / str(job.peer), *run]
