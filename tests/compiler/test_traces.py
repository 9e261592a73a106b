"""A trace repeats the operations that it saw, and no Python. All that varies must be its input."""

import gc
import weakref

import numpy as np
import pytest
import torch
from parity import assert_searches_agree, assert_updates_agree
from updates import FAMILIES, compiled, workload

from benchmarks.device import Counter
from frugalzero.compiler import builds
from frugalzero.learning.learner import Learner
from frugalzero.runtime.compiling import telling_of_compiling
from frugalzero.settings.sections import for_learner

every_family = pytest.mark.parametrize("family", FAMILIES)


@every_family
def test_a_traced_update_follows_the_batch_the_rate_the_target_and_the_scales(traced, family):
    assert_updates_agree(family)


@every_family
def test_a_traced_search_follows_the_weights_for_any_number_of_roots(traced, family):
    assert_searches_agree(family)


@every_family
def test_the_update_makes_no_tensor_on_the_host_and_never_waits_for_the_device(family):
    config, spec, batches = workload(family)
    learner = Learner(for_learner(config), spec, "meta")
    with Counter() as counter:
        step = learner.update(batches[0])
    assert step.metrics.is_meta
    assert counter.waits == 0


def test_a_learner_and_its_build_are_freed_at_once(traced):
    config, spec, batches = workload("compact")
    learner = Learner(for_learner(compiled(config, "float32")), spec, "cpu")
    learner.update(batches[0])
    assert learner.gradient.active
    held = [weakref.ref(each) for each in (learner, learner.gradient, learner.gradient._fast)]
    gc.disable()
    try:
        del learner
        assert [each() for each in held] == [None] * 3
    finally:
        gc.enable()


def miscompiled(graph, _):
    return lambda inputs: [-each for each in graph.module(*inputs)]


def failing(*_):
    raise RuntimeError("no space left")


@pytest.mark.parametrize(
    ("built", "reason"), [(miscompiled, "gives other numbers"), (failing, "no space left")]
)
def test_a_faulty_build_gives_way_to_the_eager_update(traced, monkeypatch, built, reason):
    monkeypatch.setattr(builds, "built", built)
    config, spec, batches = workload("state")
    learners = [
        Learner(for_learner(each), spec, "cpu") for each in (config, compiled(config, "float32"))
    ]
    with telling_of_compiling((told := []).append):
        due, found = ([each.update(batch) for batch in batches[:2]] for each in learners)
    assert reason in told[-1]
    torch.testing.assert_close(found, due, atol=0, rtol=0)
    np.testing.assert_equal(learners[1].state(), learners[0].state())
