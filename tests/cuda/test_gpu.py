"""With only torch, NumPy, Numba and pytest: `PYTHONPATH=app pytest --noconftest tests/cuda`."""

import numpy as np
import pytest
import torch
from updates import FAMILIES, compiled, on_two_ranks, play, workload

from frugalzero.model.network import Network
from frugalzero.replay.synthetic import observations
from frugalzero.search.planner import Planner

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
def test_the_compiled_mixed_precision_update_follows_the_cpus(family):
    config, spec, batches = workload(family, **{"optimizer.lr": 1e-4})
    on_cpu, _ = play(config, spec, batches)
    on_gpu, _ = play(compiled(config, "bfloat16"), spec, batches, device="cuda")
    assert np.array(on_gpu)[:, 0] == pytest.approx(np.array(on_cpu)[:, 0], abs=0.5)


@every_family
def test_search_finds_the_cpus_values(family):
    config, spec, _ = workload(family, **{"model.init_zero": False})
    stacks = observations(spec, (16, config.env.n_stack), np.random.default_rng(0))
    on_cpu, on_gpu = (
        Planner(Network(config, spec).to(device), config)
        .plan(stacks, None, np.random.default_rng(0), explore=True)
        .targets.value
        for device in ("cpu", "cuda")
    )
    assert np.median(np.abs(on_gpu - on_cpu)) < 0.01 * np.abs(on_cpu).mean()
