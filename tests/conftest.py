import os
import tempfile
from contextlib import ExitStack, closing

import pytest
import torch
from hypothesis import settings
from launching import Launched, Network

from frugalzero.host import hardware

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports onnxruntime
# What the tests name as code must not become trusted for whoever runs them.
_state = tempfile.TemporaryDirectory(prefix="frugalzero-state-")
os.environ["XDG_STATE_HOME"] = _state.name


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that the rest can run beside them."""
    items.sort(key=lambda item: item.path.name not in ("test_ray.py", "test_builds.py"))


@pytest.fixture
def traced(monkeypatch):
    """Traces stand in for their builds. They freeze the same, and take seconds for minutes."""
    from frugalzero.compiler import builds

    graphs = []

    def unbuilt(graph, _):
        graphs.append(graph)
        return lambda inputs: graph.module(*inputs)

    monkeypatch.setattr(builds, "built", unbuilt)
    monkeypatch.setattr(hardware, "compiler", lambda: "any")
    return graphs


@pytest.fixture
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture
def launch(network):
    with ExitStack() as cleanup:
        yield lambda *a, **k: cleanup.enter_context(closing(Launched(network, *a, **k)))
