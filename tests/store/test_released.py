"""What each release stored still opens. `tests/data/runs` holds runs made by those commits."""

import json
import re
import shutil

import pytest
from support import ROOT, resume, rows, train, weights

import frugalzero
from frugalzero.errors import Refused
from frugalzero.settings.loading import read_settings

RUNS = ROOT / "tests/data/runs"


@pytest.mark.parametrize("fixture", sorted(RUNS.iterdir()), ids=lambda path: path.name)
def test_every_released_format_opens_and_resumes(tmp_path, fixture):
    folder = shutil.copytree(fixture, tmp_path / "run")
    expected = json.loads((fixture / "expected.json").read_text())
    agent = frugalzero.load_agent(folder)
    seen = expected["observation"]
    assert agent.value(seen) == pytest.approx(expected["value"], rel=1e-4, abs=1e-5)
    # Not the search's action: its candidates nearly tie, and a processor's rounding picks one.
    assert agent.act(seen, search=False) == pytest.approx(expected["policy"], abs=1e-4)
    before = rows(folder, "loss/total")
    # The runs that state no budget had finished, at 24 transitions and 12 updates.
    more = {} if "budget" in expected else {"data__total_transitions": 32}
    ended = resume(folder, trust_code=True, **more)
    assert [ended["transitions"], ended["updates"]] == expected.get("budget", [32, 16])
    assert rows(folder, "loss/total")[: len(before)] == before


def test_a_key_that_is_younger_than_the_run_cannot_change_its_model(tmp_path):
    folder = shutil.copytree(RUNS / "format_1", tmp_path / "run")
    with pytest.raises(Refused, match=r"made with model\.decoder=False"):
        resume(folder, model__decoder=True)


@pytest.mark.parametrize("name", ["format_1", "format_1_compact_agent_on_images"])
def test_a_released_run_keeps_its_recipe_though_the_defaults_have_changed(tmp_path, name):
    folder = shutil.copytree(RUNS / name, tmp_path / "run")
    before = frugalzero.load_agent(folder).config
    resume(folder, data__total_transitions=2 * before.data.total_transitions)
    after = frugalzero.load_agent(folder).config
    assert (after.mcts, after.model, after.rl) == (before.mcts, before.model, before.rl)
    assert (after.model.reward_scale, after.mcts.mirrored) == (None, False)
    assert after.train.policy_gradient_scale == 1


def test_a_run_starts_from_an_agent_whose_bins_followed_the_environment(tmp_path):
    fixture = RUNS / "format_1_atari_agent_on_gym"
    text = (fixture / "config.yaml").read_text()
    unstated = [line for line in text.splitlines() if not re.match(r" +(transformed|range):", line)]
    (tmp_path / "typed.yaml").write_text("\n".join(unstated))
    changes = {"train__load_model_path": fixture, "data__total_transitions": 16}
    train(tmp_path / "run", tmp_path / "typed.yaml", **changes)
    assert len(weights(tmp_path / "run")["value_support.points"]) == 51


def test_a_run_that_starts_from_a_released_agent_has_no_end_flag(tmp_path):
    fixture = RUNS / "format_1"
    text = (fixture / "config.yaml").read_text()
    (tmp_path / "typed.yaml").write_text(re.sub(r"watchdog:\n( .*\n)+", "", text))
    assert "model.end_flag" not in read_settings(tmp_path / "typed.yaml", []).values
    train(tmp_path / "run", tmp_path / "typed.yaml", train__load_model_path=fixture)
    assert weights(tmp_path / "run").keys() == weights(fixture).keys()


def test_a_released_run_on_grids_goes_on_without_standardising_them(tmp_path):
    folder = shutil.copytree(RUNS / "format_1_compact_agent_on_grids", tmp_path / "run")
    resume(folder, data__total_transitions=32, trust_code=True)
    assert "grid_scales" not in weights(folder)
    assert not frugalzero.load_agent(folder).config.model.standardise_grids


@pytest.mark.parametrize("kind", ["images", "grids"])
def test_a_released_config_repeats_with_its_own_encoder_wherever_it_lies(tmp_path, kind):
    copy = shutil.copy(RUNS / f"format_1_compact_agent_on_{kind}/config.yaml", tmp_path / "a.yaml")
    assert read_settings(copy, []).values["model.patches"] is False
    assert read_settings(copy, ["model.patches=true"]).values["model.patches"] is True


def test_a_run_that_starts_from_a_released_agent_takes_its_encoder(tmp_path):
    fixture = RUNS / "format_1_compact_agent_on_images"
    text = (fixture / "config.yaml").read_text()
    (tmp_path / "typed.yaml").write_text(re.sub(r"watchdog:\n( .*\n)+|fused:.*", "", text))
    assert "model.patches" not in read_settings(tmp_path / "typed.yaml", []).values
    changes = {"train__load_model_path": fixture, "data__total_transitions": 16}
    train(tmp_path / "run", tmp_path / "typed.yaml", **changes)
    assert weights(tmp_path / "run").keys() == weights(fixture).keys()


def test_a_key_that_is_gone_is_read_in_a_record_and_refused_where_it_is_typed():
    assert (
        "fused" not in read_settings(RUNS / "format_2_compact_agent_unfused/config.yaml", []).values
    )
    with pytest.raises(Refused, match=r"fused is not a setting\. Remove it"):
        read_settings(None, ["fused=false"])
