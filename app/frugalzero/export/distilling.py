"""Teach a copy of the policy what the search does, in the states of a replay."""

import copy

import numpy as np
import torch

from frugalzero.export.policy import head_output
from frugalzero.model.network import Network
from frugalzero.replay.buffer import Replay
from frugalzero.replay.frames import frame_bytes
from frugalzero.search.planner import Planner
from frugalzero.seeds import stream_for

_MOST_STATES, _MOST_BYTES = 30_000, 1_000_000_000
_PASSES, _BATCH, _RATE = 40, 128, 1e-3


def distil(planner: Planner, replay: Replay, seed: int) -> Network:
    """Only the copy's policy means anything afterwards, since its latents move."""
    spec = planner.network.spec
    rng = stream_for(seed, "distil")
    most = min(_MOST_STATES, _MOST_BYTES // (planner.network.n_stack * frame_bytes(spec)))
    roots = replay.states(most)
    stacks, count = roots.stacks, len(roots.ids)
    assert isinstance(stacks, dict)
    chosen = []
    for begin in range(0, count, _BATCH):
        rows = slice(begin, begin + _BATCH)
        some = {name: x[rows] for name, x in stacks.items()}
        chosen.append(planner.plan(some, roots.legal[rows], rng, explore=False).action)
    actions, legal = torch.from_numpy(np.concatenate(chosen)), torch.from_numpy(roots.legal)

    student = copy.deepcopy(planner.network)  # batch norm keeps its statistics
    steps = _PASSES * count // _BATCH + 1
    optimizer = torch.optim.Adam(student.parameters(), _RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        batch = rng.integers(count, size=_BATCH)
        output = head_output(student, {k: torch.from_numpy(x[batch]) for k, x in stacks.items()})
        loss = student.distribution.distance(output, actions[batch], legal[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return student
