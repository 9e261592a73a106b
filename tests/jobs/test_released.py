"""What each release stored still opens. `tests/data/runs` holds runs made by those commits."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, resume, rows

import frugalzero
from frugalzero.errors import Refused

RUNS = ROOT / "tests/data/runs"


@pytest.mark.parametrize("fixture", sorted(RUNS.iterdir()), ids=lambda path: path.name)
def test_every_released_format_opens_and_resumes(tmp_path, fixture):
    folder = shutil.copytree(fixture, tmp_path / "run")
    expected = json.loads((fixture / "expected.json").read_text())
    agent = frugalzero.load_agent(folder)
    assert agent.value(expected["observation"]) == pytest.approx(expected["value"], rel=1e-4)
    if "action" in expected:
        np.testing.assert_allclose(agent.act(expected["observation"]), expected["action"], 1e-4)
    before = rows(folder)
    # The runs that state no budget had finished, at 24 transitions and 12 updates.
    ended = resume(folder) if "budget" in expected else resume(folder, data__total_transitions=32)
    assert [ended["transitions"], ended["updates"]] == expected.get("budget", [32, 16])
    assert rows(folder)[: len(before)] == before


def test_a_key_that_is_younger_than_the_run_cannot_change_its_model(tmp_path):
    folder = shutil.copytree(RUNS / "format_1", tmp_path / "run")
    with pytest.raises(Refused, match=r"made with model\.decoder=False"):
        resume(folder, model__decoder=True)
