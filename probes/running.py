"""Trains and scores one probe, unless this code and these settings have done so already."""

import functools
import hashlib
import io
import json
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

import torch

import frugalzero
from probes import scoring
from probes.catalogue import PROBES

ROOT = Path(__file__).parents[1]
KEPT = ROOT / "results" / "probes"
_QUIET = ["ray.single_process=true", "wandb.mode=disabled", "device=cpu", "threads=1"]
_QUIET += ["train.eval_n_episode=0", "eval.n_episodes=0"]


@functools.cache
def _code() -> bytes:
    """All that decides a result, so that none outlives an edit."""
    package = Path(frugalzero.__file__).parent
    files = [*package.rglob("*.py"), *(package / "config").rglob("*.yaml")]
    files += [
        ROOT / "probes" / f"{name}.py" for name in ("tasks", "bsuite_tasks", "games", "scoring")
    ]
    return b"".join(file.read_bytes() for file in sorted(files))


def result(name: str, seed: int, settings: Sequence[str], kept: Path = KEPT) -> dict[str, float]:
    probe = PROBES[name]
    given = [*probe.settings(), *_QUIET, f"env.base_seed={seed}", *settings]
    file = kept / f"{name}-{seed}-{hashlib.sha256(_code() + repr(given).encode()).hexdigest():.16}"
    if not file.exists():
        torch.set_num_threads(1)
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            began, run = time.process_time(), Path(folder, "run")
            frugalzero.train(overrides=[*given, f"save_path={run}"])
            seconds = time.process_time() - began
            found = scoring.scores(probe, frugalzero.load_agent(run, trust_code=True))
        kept.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(found._asdict() | {"seconds": seconds}))
    return json.loads(file.read_text())
