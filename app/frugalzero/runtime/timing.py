"""What each kind of work costs here, timed on the roles themselves over a small random replay."""

import logging
import resource
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from frugalzero.replay.statistics import Statistics
from frugalzero.replay.synthetic import episode, with_small_replay
from frugalzero.roles import messages as m
from frugalzero.roles.replay_server import ReplayServer
from frugalzero.roles.setup import Setup
from frugalzero.runtime.compiling import telling_of_compiling
from frugalzero.runtime.roles import Builder
from frugalzero.settings.schema import Config

_SECONDS = 2.0  # for each kind, or one grant if that takes longer
_TRANSITIONS = 512


class Costs(NamedTuple):
    """In seconds, for one rank or one worker, and in bytes."""

    update: float
    search: float
    transition: float
    host_memory: int
    device_memory: int
    compiled: bool = False  # the update is
    notices: tuple[str, ...] = ()


def measure(config: Config, setup: Setup) -> Costs:
    spec, chunk, train = setup.spec, setup.chunk, config.train
    collects = not (config.offline or config.env.instances)  # a rig is not played for this
    config = replace(
        with_small_replay(config, _TRANSITIONS),
        ddp=replace(config.ddp, world_size=1, training_size=1),
        train=replace(train, batch_size=train.batch_size // config.ddp.ranks),
    )
    setup = replace(setup, config=config, pool_rows=min(setup.pool_rows, 2 * _TRANSITIONS))
    replay = ReplayServer(setup)
    replay.add(episode(config, spec, _TRANSITIONS, np.random.default_rng(0)))
    builder = Builder("timing", setup, config.device, replay)

    results: list[m.Result] = []
    notices: list[str] = []

    def seconds(kind: m.Kind, first: m.Grant, grant: m.Grant) -> float:
        role = builder.build(m.Name(kind), lambda: None)
        with closing(role), telling_of_compiling(notices.append, logging.WARNING):
            results.append(role.step(first))
            return _seconds_each(lambda: role.step(grant))

    updates = m.Train(chunk, Statistics.empty(spec.vector_size), False, False)
    warming = replace(updates, updates=1)
    searches = m.Reanalyze(min(train.mini_batch_size, config.capacity), 0, 0, None)
    steps = m.Collect(config.data.num_envs, 0, 0, None, None)
    return Costs(
        seconds("trainer", warming, updates) / chunk,
        seconds("reanalyze", searches, searches) / searches.searches,
        seconds("data", replace(steps, games={}), steps) / steps.transitions if collects else 0.0,
        1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        0 if config.device == "cpu" else torch.cuda.max_memory_reserved(),
        any(isinstance(each, m.Trained) and each.compiled for each in results),
        tuple(dict.fromkeys(notices)),
    )


def _seconds_each(work: Callable[[], object]) -> float:
    calls, began = 0, time.perf_counter()
    while time.perf_counter() - began < _SECONDS:
        work()
        calls += 1
    return (time.perf_counter() - began) / calls
