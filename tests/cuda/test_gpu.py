"""Without installing the package: `PYTHONPATH=app pytest --noconftest tests/cuda`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from updates import FAMILIES, compiled, on_two_ranks, play, workload

from frugalzero.learning.learner import Learner
from frugalzero.model.precision import without_tf32
from frugalzero.replay.synthetic import observations
from frugalzero.runtime.comparison import compare
from frugalzero.search.planner import make_planner
from frugalzero.settings.sections import for_learner

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]
every_family = pytest.mark.parametrize("family", FAMILIES)


@pytest.fixture
def deterministic(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def assert_same(first, second):
    for name, array in first.items():
        np.testing.assert_array_equal(array, second[name], name)


@every_family
def test_a_restored_learner_goes_on_bit_for_bit(family, deterministic):
    config, spec, batches = workload(family)
    losses, state = play(config, spec, batches, device="cuda")
    early, middle = play(config, spec, batches[:3], device="cuda")
    late, end = play(config, spec, batches[3:], middle, device="cuda")
    assert early + late == losses
    assert_same(end, state)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_new_ranks_go_on_bit_for_bit(tmp_path, deterministic):
    config, spec, batches = workload("state")
    jobs = [(config, spec, batches), (config, spec, batches[:3])]
    (whole, early), _ = on_two_ranks(tmp_path / "a", jobs, on_gpus=True)
    (late,), _ = on_two_ranks(tmp_path / "b", [(config, spec, batches[3:], early[1])], on_gpus=True)
    assert early[0] + late[0] == whole[0]
    assert_same(late[1], whole[1])


@every_family
def test_the_plain_update_follows_the_cpus(family):
    config, spec, batches = workload(family, **{"optimizer.lr": 1e-4, "model.init_zero": False})
    on_cpu, on_gpu = (play(config, spec, batches, device=device)[0] for device in ("cpu", "cuda"))
    np.testing.assert_allclose(np.array(on_gpu)[:, :5], np.array(on_cpu)[:, :5], atol=0.02)


@every_family
def test_the_fast_path_passes_its_check(family):
    """That compares the GPU's eager gradient with a CPU's too, layer by layer."""
    config, spec, _ = workload(family)
    assert compare(replace(compiled(config, "bfloat16"), device="cuda"), spec) > 0


@every_family
def test_a_compiled_update_never_waits_for_the_device(family):
    config, spec, batches = workload(family)
    learner = Learner(for_learner(compiled(config, "bfloat16")), spec, "cuda")
    for batch in batches[:4]:
        learner.update(batch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        step = learner.update(batches[4])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert learner.gradient.active and step.metrics.isfinite().all()


def test_a_learner_that_is_dropped_gives_its_memory_back():
    config, spec, batches = workload("atari")
    held = []
    for _ in range(3):
        play(compiled(config, "bfloat16"), spec, batches[:2], device="cuda")
        held.append(torch.cuda.memory_allocated())
    assert held[1] == held[2]


def test_float32_convolutions_keep_their_bits():
    images, kernel = torch.randn(8, 64, 16, 16), torch.randn(64, 64, 3, 3)
    with without_tf32(torch.device("cuda")):
        found = torch.conv2d(images.cuda(), kernel.cuda()).cpu()
    torch.testing.assert_close(found, torch.conv2d(images, kernel), atol=1e-3, rtol=0)


@every_family
def test_search_finds_the_cpus_values(family):
    config, spec, _ = workload(family, **{"model.init_zero": False})
    stacks = observations(spec, (16, config.env.n_stack), np.random.default_rng(0))
    on_cpu, on_gpu = (
        make_planner(config, spec, device)
        .plan(stacks, None, np.random.default_rng(0), explore=True)
        .targets.value
        for device in ("cpu", "cuda")
    )
    assert np.median(np.abs(on_gpu - on_cpu)) < 0.01 * np.abs(on_cpu).mean()
