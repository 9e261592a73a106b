"""Loading a million logged transitions of Hopper's size, from the command to the run's end."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import minari
import numpy as np
from gymnasium.spaces import Box
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

from benchmarks.runs import SINGLE, run
from benchmarks.timing import Figure

EPISODES, STEPS = 1000, 1000


def _write(folder: Path, episodes: int) -> int:
    """Returns the bytes of its arrays."""
    rng, last = np.random.default_rng(0), np.arange(STEPS) == STEPS - 1
    arrays = {
        "observations": rng.standard_normal((STEPS + 1, 11)),
        "actions": rng.uniform(-1, 1, (STEPS, 3)).astype(np.float32),
        "rewards": rng.standard_normal(STEPS),
        "terminations": np.zeros(STEPS, bool),
        "truncations": last,
    }
    storage = MinariStorage.new(folder, Box(-np.inf, np.inf, (11,), np.float64), Box(-1, 1, (3,)))
    storage.update_metadata({"dataset_id": "random-v0", "minari_version": minari.__version__})
    storage.update_episodes([EpisodeBuffer(**arrays)] * episodes)
    return episodes * sum(array.nbytes for array in arrays.values())


def loading() -> Iterator[Figure]:
    """Beside a run on one episode, which is all that does not depend on the log."""
    brief = ["data.total_transitions=0", "train.training_steps=40", "log.log_interval=1"]
    brief += [SINGLE, "wandb.mode=disabled"]
    seconds, peaks = [], []
    for episodes in (1, EPISODES):
        with tempfile.TemporaryDirectory() as folder:
            size, began = _write(Path(folder), episodes), time.time()
            peaks.append(run(f"data.dataset={folder}", *brief, watch_memory=True).peak_bytes)
            seconds.append(time.time() - began)
    yield Figure("million_logged_seconds", seconds[1], "< 60", f"one episode: {seconds[0]:.0f}")
    added = peaks[1] - peaks[0]
    detail = f"{added / 1e6:.0f} MB for {size / 1e6:.0f} MB of arrays"
    yield Figure("million_logged_memory", added / size, "<= 2", detail)
