"""A CUDA graph repeats the kernels that it saw, and no Python. So does a trace, on a CPU."""

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from updates import FAMILIES, compiled, workload

from benchmarks.device import Counter
from frugalzero.learning import capture
from frugalzero.learning.learner import Learner
from frugalzero.replay.statistics import Statistics

every_family = pytest.mark.parametrize("family", FAMILIES)
pytestmark = pytest.mark.usefixtures("without_the_compiler")


@pytest.fixture
def without_the_compiler(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function, **_: function)


def trace(_, work):
    """Tracing does the work, so it stands for the first replay."""
    pending = []

    def traced():
        pending.append(work())
        return tuple(pending[0])

    graph = make_fx(traced)()
    kind = type(pending[0])
    return lambda: pending.pop() if pending else kind(*torch.no_grad()(graph)())


@every_family
def test_a_replayed_update_follows_the_batch_the_rate_the_target_and_the_scales(
    monkeypatch, family
):
    changing = {"model.init_zero": False, "optimizer.lr_decay_steps": 4, "optimizer.lr": 2**-7}
    changing |= {"optimizer.lr_decay_rate": 0.25, "fused": False}
    config, spec, batches = workload(family, **changing)
    batches[4].use_search[::2] = True
    monkeypatch.setattr(capture.Recorder, "record", trace)
    size = spec.vector_size
    scales = Statistics(9, np.ones(size), np.full(size, 4.0), 1, 9.0, 3.0)

    def play(config):
        learner = Learner(config, spec, "cpu")
        steps = [learner.update(batch) for batch in batches[:4]]
        learner.adapt(scales)
        steps += [learner.update(batch) for batch in batches[4:]]
        return steps, learner.state()

    torch.testing.assert_close(
        play(compiled(config, "float32")), play(config), atol=1e-4, rtol=1e-3
    )


@every_family
def test_the_update_makes_no_tensor_on_the_host_and_never_waits_for_the_device(family):
    config, spec, batches = workload(family)
    learner = Learner(compiled(config, "float32"), spec, "meta")
    with Counter() as counter:
        step = learner.update(batches[0])
    assert step.metrics.is_meta
    assert counter.waits == 0
