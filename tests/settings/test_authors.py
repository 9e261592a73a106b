from pathlib import Path

import pytest
import yaml

from frugalzero.errors import Refused
from frugalzero.settings.authors import ANY, IGNORED
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import KEYS
from frugalzero.spec import Part, Spec

FILES = Path(__file__).parents[1] / "data" / "authors"
FRAME, STATE = Part("image", "image", (3, 96, 96)), Part("vector", "vector", (15,))
SPECS = {
    "atari": Spec((FRAME,), True, 9),
    "dmc_state": Spec((STATE,), False, 4),
    "dmc_image": Spec((FRAME,), False, 2),
}


def config_of(name, overrides=(), spec=None):
    given = read_settings(FILES / f"{name}.yaml", ["device=cpu", *overrides])
    return resolve(given.values, spec or SPECS[name])


def dotted(group, prefix=""):
    for name, value in group.items():
        if isinstance(value, dict) and name != "hydra":
            yield from dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name.replace("prjection", "projection")


@pytest.mark.parametrize("name", SPECS)
def test_every_key_of_their_files_is_taken_or_listed_as_ignored(name):
    path = FILES / f"{name}.yaml"
    given = read_settings(path, [])
    assert sorted([*given.file, *given.ignored]) == sorted(dotted(yaml.safe_load(path.read_text())))


def test_the_ignored_keys_are_those_of_their_files_and_none_of_ours():
    listed = {key for name in SPECS for key in read_settings(FILES / f"{name}.yaml", []).ignored}
    assert listed == IGNORED.keys()
    assert not listed & KEYS.keys()


@pytest.mark.parametrize("name", IGNORED)
def test_another_value_is_refused_only_where_it_asks_for_a_variant(name):
    released = IGNORED[name]
    if released is ANY:
        assert read_settings(None, [f"{name}=other"]).ignored == (name,)
        return
    assert read_settings(None, [f"{name}='{released}'"]).ignored == (name,)
    other = not released if isinstance(released, bool) else 0.5
    with pytest.raises(Refused, match=f"{name}={other} asks for a variant.*Set it to {released}"):
        read_settings(None, [f"{name}={other}"])


@pytest.mark.parametrize(
    ("name", "updates", "points"),
    [("atari", 120_000, 601), ("dmc_state", 120_000, 51), ("dmc_image", 220_000, 51)],
)
def test_their_files_resolve_to_the_released_run(name, updates, points):
    config = config_of(name)
    assert config.total_updates == updates
    assert config.model.value_support.size == points
    assert config.reanalyze.max_age == 200
    assert config.train.load_model_path is None


@pytest.mark.parametrize(("actions", "top", "simulations"), [(3, 2, 4), (9, 4, 16), (18, 8, 16)])
def test_their_atari_file_sizes_the_search_by_the_game(actions, top, simulations):
    mcts = config_of("atari", spec=Spec((FRAME,), True, actions)).mcts
    assert (mcts.num_top_actions, mcts.num_simulations) == (top, simulations)


def test_our_atari_file_and_the_command_line_fix_the_candidates(tmp_path):
    path = tmp_path / "ours.yaml"
    path.write_text("agent_name: atari_agent\nmcts:\n  num_top_actions: 6\n")
    assert read_settings(path, []).values["mcts.num_top_actions"] == 6
    assert config_of("atari", ["mcts.num_top_actions=6"]).mcts.num_top_actions == 6


@pytest.mark.parametrize(
    ("override", "counts"),
    [
        ("mcts.num_sampled_actions=8", (8, 8, 2, 6)),
        ("mcts.num_sampled_actions=32", (16, 32, 8, 24)),
        ("mcts.num_top_actions=4", (4, 16, 4, 12)),
        ("mcts.num_top_actions=32", (32, 32, 8, 24)),
        ("model.policy_action_num=8", (16, 20, 8, 12)),
        ("model.random_action_num=0", (4, 4, 4, 0)),
    ],
)
def test_changing_one_count_of_continuous_candidates_derives_the_rest(override, counts):
    config = config_of("dmc_state", [override])
    assert counts == (
        config.mcts.num_top_actions,
        config.mcts.num_sampled_actions,
        config.model.policy_action_num,
        config.model.random_action_num,
    )
