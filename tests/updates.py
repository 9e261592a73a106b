"""Updates on fixed batches, for tests in this process and in others."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import distributed

from frugalzero.learning.learner import Learner
from frugalzero.replay.records import split
from frugalzero.replay.synthetic import filled_replay
from frugalzero.settings.resolve import resolve
from frugalzero.settings.sections import for_learner
from frugalzero.spec import Part, Spec

VECTOR = Spec((Part("vector", "vector", (5,)),), discrete=False, action_size=2)
IMAGE = Spec((Part("image0", "image", (1, 32, 32)),), discrete=True, action_size=3)
_SMALL = {"train.batch_size": 8, "train.reanalyze_update_interval": 2, "device": "cpu"}
_NARROW = {"model.projection_layers": (32, 32), "model.projection_head_layers": (16, 32)}
FAMILIES = {
    "compact": (VECTOR, {}),
    "compact_pixels": (IMAGE, {}),
    "state": (VECTOR, {"agent_name": "dmc_state_agent"}),
    "atari": (IMAGE, {"agent_name": "atari_agent", "model.num_channels": 8} | _NARROW),
    "dmc_image": (
        replace(IMAGE, discrete=False, action_size=2),
        {"agent_name": "dmc_image_agent", "model.num_channels": 8} | _NARROW,
    ),
}


def workload(family, **changes):
    spec, values = FAMILIES[family]
    exact = {"train.precision": "float32", "train.compile": False, "optimizer.lr_warm_up": 0.0}
    config = resolve(_SMALL | exact | values | changes, spec)
    replay = filled_replay(config, spec, 100)
    replay.update_priorities(np.arange(100), np.linspace(0.1, 3, 100))
    return config, spec, split(replay.sample(6 * 8), 6)


def metrics_of_an_update(learner, batch):
    values = learner.update(batch).metrics.tolist()
    return dict(zip(learner.metric_names, values, strict=True))


def play(config, spec, batches, state=None, device="cpu", rank=None):
    """Returns the metrics of each update, and the state after the last."""
    learner = Learner(for_learner(config), spec, device, rank)
    if state:
        learner.restore(state)
    if rank is not None:
        batches = [split(batch, distributed.get_world_size())[rank] for batch in batches]
    losses = [learner.update(batch).metrics.tolist() for batch in batches]
    learner.share_batch_statistics()
    return losses, learner.state()


def _rank(rank, folder, jobs, on_gpus):
    torch.set_num_threads(1)
    device = f"cuda:{rank}" if on_gpus else "cpu"
    if on_gpus:
        torch.cuda.set_device(device)
        torch.use_deterministic_algorithms(True)
    backend, store = "nccl" if on_gpus else "gloo", distributed.FileStore(str(folder / "meet"), 2)
    distributed.init_process_group(backend, store=store, rank=rank, world_size=2)
    torch.save([play(*job, device=device, rank=rank) for job in jobs], folder / f"{rank}.pt")
    distributed.destroy_process_group()


def on_two_ranks(folder, jobs, on_gpus=False):
    """Play each job in a new pair of processes. Returns [rank][job]."""
    folder.mkdir()
    torch.multiprocessing.spawn(partial(_rank, folder=folder, jobs=jobs, on_gpus=on_gpus), nprocs=2)
    return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in range(2)]


def compiled(config, precision):
    return replace(config, train=replace(config.train, compile=True, precision=precision))
