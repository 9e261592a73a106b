"""A trace freezes Python, and a cache outlives an edit. Neither may change what a run does."""

import os
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import PARTS, ROOT, rows, train
from updates import compiled, play, workload

from frugalzero.compiler import builds
from frugalzero.learning.learner import Learner
from frugalzero.model.network import Network
from frugalzero.parts.files import load_factory
from frugalzero.runtime.compiling import telling_of_compiling
from frugalzero.settings.sections import for_learner


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        ("Counter", "Counter keeps Python state that changes"),
        ("GlobalCounter", "keeps Python state that changes"),
        ("History", "History keeps Python state that changes"),
        ("OwnNoise", "OwnNoise keeps Python state that changes"),
        ("NumpyNoise", "random"),
        ("PythonNoise", "random"),
        ("Clock", "toy_parts.py calls time in line"),
        ("Branch", "depend on the numbers in a tensor"),
        ("TensorCounter", None),
    ],
)
def test_a_users_part_acts_as_it_does_eagerly_or_stays_eager_with_a_notice(traced, part, reason):
    config, spec, batches = workload("compact", **{"loss.factory": f"{PARTS}:{part}"})
    module = sys.modules[load_factory("loss.factory", config.loss.factory).__module__]

    def losses(config):
        module.calls = 0
        random.seed(0)
        np.random.seed(0)
        return play(config, spec, batches)[0]

    with telling_of_compiling((told := []).append):
        found = losses(compiled(config, "float32"))
    np.testing.assert_allclose(found, losses(config), rtol=1e-3, atol=1e-5)
    assert [reason in line for line in told if "eagerly" in line] == [True] * bool(reason)


def test_a_schedule_that_a_callback_steers_is_followed(tmp_path, traced, capsys):
    parts = {"loss__factory": f"{PARTS}:Steered", "callback__factory": f"{PARTS}:steering"}
    found = {}
    for compiles in (True, False):
        train(tmp_path / str(compiles), train__compile=compiles, **parts)
        found[compiles] = [row["loss/term"] for row in rows(tmp_path / str(compiles), "loss/term")]
    assert "The update runs eagerly" in capsys.readouterr().out
    assert found[False][0] == 0 < found[False][-1]
    assert found[True] == pytest.approx(found[False], rel=0.05)


def test_an_edit_of_the_network_is_another_build_and_another_seed_is_not(traced, monkeypatch):
    def key(**changes):
        config, spec, batches = workload("compact", **{"train.compile": True} | changes)
        Learner(for_learner(config), spec, "cpu").update(batches[0])
        return builds._key(traced[-1], torch.device("cpu"))

    first = key()
    assert key(**{"env.base_seed": 5, "optimizer.lr": 0.1}) == first
    monkeypatch.setattr(Network, "standardise", lambda _, vectors: vectors / 2)
    assert key() != first


def test_numba_notices_an_edit_of_a_file_that_a_kernel_only_imports(tmp_path):
    package = tmp_path / "frugalzero"
    (package / "search").mkdir(parents=True)
    (package / "__init__.py").touch()
    for name in ("compiler/jit.py", "host/folders.py"):
        (package / name).parent.mkdir()
        shutil.copy(ROOT / "app" / "frugalzero" / name, package / name)
    (package / "search" / "tree.py").write_text(
        "from frugalzero.compiler.jit import kernel\nfrom frugalzero.search.nodes import prior\n"
        "@kernel\ndef search(): return prior()\n"
    )

    def searched(prior):
        nodes = (
            f"from frugalzero.compiler.jit import inline\n@inline\ndef prior(): return {prior}\n"
        )
        (package / "search" / "nodes.py").write_text(nodes)
        code = "from frugalzero.search.tree import search as s; print(s(), len(s.stats.cache_hits))"
        variables = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-Bc", code], env=variables).split()

    assert [searched(prior) for prior in (1, 1, 2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]
