"""From process start to a first evaluation of 195 on CartPole-v0, beside LightZero."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import peers
from benchmarks.runs import MAIN, SINGLE
from benchmarks.timing import Figure

SOLVED, SEEDS = 195, range(30, 35)
PATIENCE = 7  # LightZero is stopped at this many times our median
_ITS_IMPORTS = """
    numpy==1.26.4 setuptools==66.1.1 yapf==0.29.0 gym==0.25.1 gymnasium==0.28.0 wandb==0.19.0
    protobuf==5.29.6 tensorboard==2.19.0 flask==2.0.3 werkzeug==2.0.3 treevalue hbutils trueskill
    tensorboardX matplotlib easydict enum-tools hickle tabulate responses URLObject pynng sniffio
    redis mpire einops rich yattag pandas scipy scikit-learn seaborn pympler line_profiler xxhash
    opencv-python-headless==4.10.0.84 pygame imageio transformers==4.46.3
"""
# pip cannot resolve what it declares beside this torch.
INSTALLS = (
    ["torch==2.13.0"],
    _ITS_IMPORTS.split(),
    ["--no-deps", "lightzero==0.2.0", "DI-engine==0.5.3", "DI-treetensor", "DI-toolkit"],
)


class Attempt(NamedTuple):
    seconds: float
    steps: int  # at the last evaluation
    solved: bool

    def __str__(self) -> str:
        return f"{'' if self.solved else 'over '}{self.seconds:.0f} s, {self.steps} steps"


def _attempt(command: Callable[[Path], list[object]], limit: float) -> Attempt:
    """`command` makes a process log its evaluations into the file that it is given."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        log, steps, began = Path(folder, "metrics.jsonl"), 0, time.monotonic()
        process = subprocess.Popen(
            list(map(str, command(log))),
            cwd=folder,
            env=os.environ | {"WANDB_MODE": "disabled", "HF_HUB_OFFLINE": "1"},
            stdout=output,
            stderr=output,
        )
        try:
            while (seconds := time.monotonic() - began) < limit:
                ended = process.poll() is not None
                whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
                for row in map(json.loads, whole_lines):
                    steps = row["transitions"] if "eval/score" in row else steps
                    if row.get("eval/score", 0) >= SOLVED:
                        return Attempt(seconds, steps, True)
                if ended:
                    output.seek(0)
                    raise RuntimeError(f"It ended unsolved: {output.read().decode()[-2000:]}")
                time.sleep(0.2)
            return Attempt(limit, steps, False)
        finally:
            process.terminate()
            process.wait()


def _ours(seed: int, *extra: str) -> Attempt:
    task = ["exp_config=cartpole", "env.game=CartPole-v0", f"env.base_seed={seed}", *extra]
    task += ["wandb.mode=disabled", "eval.videos=0"]
    return _attempt(lambda log: [sys.executable, MAIN, *task, f"save_path={log.parent}"], 600)


def _figure(name: str, attempts: list[Attempt]) -> Figure:
    seconds = median(each.seconds for each in attempts)
    return Figure(f"solve_seconds_{name}", seconds, "", "; ".join(map(str, attempts)))


def beside_lightzero() -> Iterator[Figure]:
    peer = [peers.python_with("lightzero", *INSTALLS), peers.FOLDER / "lightzero_cartpole.py"]
    yield _figure("single", [_ours(seed, SINGLE) for seed in SEEDS])
    yield (ours := _figure("ray", [_ours(seed) for seed in SEEDS]))
    limit = PATIENCE * ours.value
    attempts: list[Attempt] = []
    for seed in SEEDS:
        attempts.append(_attempt(lambda log, seed=seed: [*peer, seed, log], limit))
        if sum(not each.solved for each in attempts) > len(SEEDS) / 2:
            break  # the other seeds cannot change the median
    yield (theirs := _figure("lightzero", attempts))
    detail = "a lower bound: LightZero was stopped" if theirs.value >= limit else ""
    yield Figure("solve_vs_lightzero", theirs.value / ours.value, ">= 5", detail)
