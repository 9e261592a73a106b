"""Real builds, with the machine's C++ compiler."""

from pathlib import Path

import numpy as np
import pytest
from parity import assert_searches_agree, assert_updates_agree
from support import ROOT, resume, same, stop_after, train, weights
from updates import FAMILIES, compiled, on_two_ranks, workload

from frugalzero.errors import Interrupted
from frugalzero.host import hardware

pytestmark = pytest.mark.skipif(not hardware.compiler(), reason="needs a C++ compiler")
EXAMPLES = ROOT / "examples" / "parts"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "frugalzero" / "compiled"


def test_a_run_builds_once_and_its_resume_from_the_cache_ends_on_the_same_bits(
    tmp_path, cache, monkeypatch, capsys
):
    small = {"train__compile": True, "rl__unroll_steps": 1, "rl__td_steps": 1}
    assert train(tmp_path / "unbroken", **small)["path"] == "cpu, float32, compiled"
    said = capsys.readouterr().out
    assert "Compiling the update" in said and "Compiled the search in" in said
    assert "eagerly" not in said and len(list(cache.glob("*.pt2"))) == 2
    stop_after(monkeypatch, {20})
    with pytest.raises(Interrupted):
        train(tmp_path / "broken", **small)
    assert resume(tmp_path / "broken")["path"] == "cpu, float32, compiled"
    assert "Compil" not in capsys.readouterr().out
    assert same(weights(tmp_path / "broken"), weights(tmp_path / "unbroken"))


@pytest.mark.builds
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_computes_what_it_does_eagerly(family):
    assert_updates_agree(family)
    assert_searches_agree(family)


@pytest.mark.builds
@pytest.mark.parametrize(
    "parts",
    [
        {"encoder": "encoder.py:Fourier", "loss": "loss.py:InverseModel"},
        {"network": "network.py:Recurrent"},
        {
            "network": "twin_value.py:Twins",
            "value_target": "value_target.py:LambdaReturn",
            "optimizer": "optimizer.py:rmsprop",
        },
    ],
)
def test_the_example_parts_compile(parts):
    given = {f"{kind}.factory": str(EXAMPLES / name) for kind, name in parts.items()}
    assert_updates_agree("compact", **given)
    assert_searches_agree("compact", **given)


@pytest.mark.builds
def test_a_damaged_build_is_made_again(cache):
    assert_searches_agree("compact")
    (build,) = cache.glob("*.pt2")
    Path.write_bytes(build, build.read_bytes()[:1000])
    assert_searches_agree("compact")
    assert build.stat().st_size > 1000


@pytest.mark.builds
def test_two_ranks_share_one_build(tmp_path, cache):
    config, spec, batches = workload("compact", **{"optimizer.type": "SGD"})
    jobs = [(each, spec, 20 * batches) for each in (config, compiled(config, "float32"))]
    (eager, first), (_, second) = on_two_ranks(tmp_path / "ranks", jobs)
    assert len(list(cache.glob("*.pt2"))) == 1
    assert same(first[1], second[1])
    np.testing.assert_allclose(first[0][:6], eager[0][:6], atol=1e-3, rtol=1e-2)
