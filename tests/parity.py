"""The compiled path beside the eager one. No comparison rests on which of two actions wins."""

import numpy as np
import torch
from updates import compiled, workload

from frugalzero.learning.learner import Learner
from frugalzero.model.network import Network
from frugalzero.replay.statistics import Statistics
from frugalzero.replay.synthetic import observations
from frugalzero.search.planner import make_planner
from frugalzero.search.tree import Wave
from frugalzero.settings.sections import for_learner, for_network


def assert_updates_agree(family, **changes):
    changing = {"model.init_zero": False, "optimizer.lr_decay_steps": 4, "optimizer.lr": 2**-10}
    changing |= {"optimizer.lr_decay_rate": 0.25, "optimizer.type": "SGD", "rl.unroll_steps": 2}
    config, spec, batches = workload(family, **changing | changes)
    batches[4].use_search[::2] = config.train.value_target == "mixed"
    size = spec.vector_size
    scales = Statistics(9, np.ones(size), np.full(size, 4.0), 1, 9.0, 3.0)

    def play(config):
        learner = Learner(for_learner(config), spec, "cpu")
        steps = [learner.update(batch) for batch in batches[:4]]
        learner.adapt(scales)
        steps += [learner.update(batch) for batch in batches[4:]]
        assert learner.gradient.active == config.train.compile
        state = learner.state()
        return steps, {name: state[name] for name in state if not name.startswith("momentum.")}

    torch.testing.assert_close(
        play(compiled(config, "float32")), play(config), atol=1e-3, rtol=1e-2
    )


@torch.inference_mode()
def assert_searches_agree(family, **changes):
    with torch.inference_mode(False):
        config, spec, _ = workload(family, **{"model.init_zero": False} | changes)
        planners = [make_planner(config, spec, "cpu", compiled=each) for each in (False, True)]
    rng = np.random.default_rng(0)
    for roots in (3, 1, 70):
        stacks = observations(spec, (roots, config.env.n_stack), rng)
        drawn = rng.integers(spec.action_size, size=roots)
        actions = drawn if spec.discrete else rng.random((roots, spec.action_size), np.float32)
        weights = {
            name: array * (1 + roots / 100) if name.endswith("weight") else array
            for name, array in Network(for_network(config), spec).weights().items()
        }
        told = []
        for planner in planners:
            planner.network.load_weights(weights)
            planner.latents.initial_inference(stacks, 3)
            for depth in (1, 2):
                parents = np.arange(roots) + (depth - 1) * roots
                wave = Wave(depth * roots, parents, drawn, np.full(roots, depth))
                last = planner.latents.expand(wave, actions)
            told.append((last.reward, last.value, planner.latents.policy(parents + roots)))
        torch.testing.assert_close(*told, atol=1e-3, rtol=1e-3)
    assert planners[1].latents.step.active
