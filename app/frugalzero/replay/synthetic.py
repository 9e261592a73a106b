"""Random data of an experiment's shapes, for checks and timings."""

from dataclasses import replace

import numpy as np

from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import Shipment, Targets
from frugalzero.settings.schema import Config
from frugalzero.settings.sections import for_replay
from frugalzero.spec import Observation, Spec


def observations(spec: Spec, shape: tuple[int, ...], rng: np.random.Generator) -> Observation:
    return {
        part.name: rng.integers(256, size=shape + part.shape, dtype=np.uint8)
        if part.kind == "image"
        else rng.standard_normal(shape + part.shape, np.float32)
        for part in spec.parts
    }


def episode(config: Config, spec: Spec, length: int, rng: np.random.Generator) -> Shipment:
    choices = spec.action_size if spec.discrete else config.mcts.num_sampled_actions
    candidates = rng.uniform(-0.9, 0.9, (length, choices, 0 if spec.discrete else spec.action_size))
    chosen = rng.integers(choices, size=length)
    return Shipment(
        stream=np.zeros(length, np.int64),
        starts=np.arange(length) == 0,
        first=observations(spec, (1,), rng),
        observation=observations(spec, (length,), rng),
        legal=np.ones((length, spec.flags), bool),
        action=chosen if spec.discrete else candidates[np.arange(length), chosen],
        reward=rng.random(length, np.float32),
        terminated=np.zeros(length, bool),
        turned=np.full(length, spec.players == 2),
        targets=Targets(
            rng.dirichlet(np.ones(choices), length), candidates, chosen, np.ones(length)
        ),
        version=np.zeros(length, np.int64),
    )


def with_small_replay(config: Config, transitions: int) -> Config:
    data = replace(
        config.data, total_transitions=transitions, logged_transitions=0, storage="memory"
    )
    return replace(config, data=data)


def filled_replay(config: Config, spec: Spec, transitions: int = 1000) -> Replay:
    replay, rng = Replay(for_replay(config), spec), np.random.default_rng(0)
    while replay.count < transitions:
        replay.add(episode(config, spec, min(500, transitions - replay.count), rng))
    return replay
