import os
from contextlib import ExitStack, closing

import pytest
import torch
from hypothesis import settings
from launching import Launched, Network

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any test imports onnxruntime


def pytest_collection_modifyitems(items):
    """The slowest file goes first, so that the rest can run beside it."""
    items.sort(key=lambda item: item.path.name != "test_ray.py")


@pytest.fixture
def network():
    with closing(Network()) as network:
        yield network


@pytest.fixture
def launch(network):
    with ExitStack() as cleanup:
        yield lambda *a, **k: cleanup.enter_context(closing(Launched(network, *a, **k)))
