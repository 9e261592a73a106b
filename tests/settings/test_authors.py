from dataclasses import replace

import pytest
import yaml
from authors_files import NAMES, released, write_file

from frugalzero.errors import Refused
from frugalzero.settings.authors import ANY, IGNORED, KEY_ALIASES, SUPPORT_KINDS
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import KEYS, flatten
from frugalzero.spec import Part, Spec

FRAME, STATE = Part("image", "image", (3, 96, 96)), Part("vector", "vector", (15,))
SPECS = {
    "atari": Spec((FRAME,), True, 9),
    "dmc_state": Spec((STATE,), False, 4),
    "dmc_image": Spec((FRAME,), False, 2),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("authors")
    return {name: write_file(folder, name) for name in NAMES}


@pytest.fixture
def config_of(files):
    def config(name, overrides=(), spec=None):
        given = read_settings(files[name], ["device=cpu", *overrides])
        return resolve(given.values, spec or SPECS[name])

    return config


@pytest.mark.parametrize("name", NAMES)
def test_every_released_value_takes_effect_or_is_listed_as_ignored(tmp_path, name):
    given = read_settings(write_file(tmp_path, name, common=False), [])
    taken = flatten(resolve(given.values, SPECS[name]))
    for key, text in released(name).items():
        value = yaml.safe_load(text)
        if key in SUPPORT_KINDS:
            assert taken[SUPPORT_KINDS[key]] == (value == "Atari")
        elif key not in given.ignored:
            found = taken[KEY_ALIASES.get(key, key)]
            if isinstance(found, tuple):
                assert list(found) == (value if isinstance(value, list) else [value]), key
            else:
                assert found == (float(value) if isinstance(found, int | float) else value or None)


@pytest.mark.parametrize("name", NAMES)
def test_our_presets_train_as_their_files_do(config_of, name):
    ours, theirs = resolve(read_settings(name, []).values, SPECS[name]), config_of(name)
    assert (ours.total_updates, ours.optimizer) == (theirs.total_updates, theirs.optimizer)
    assert (ours.mcts, ours.priority) == (theirs.mcts, theirs.priority)
    assert replace(ours.rl, auto_td_steps=1) == replace(theirs.rl, auto_td_steps=1)


def test_the_ignored_keys_are_those_of_their_files_and_none_of_ours(files):
    listed = {key for path in files.values() for key in read_settings(path, []).ignored}
    assert listed == IGNORED.keys()
    assert not listed & KEYS.keys()


def test_a_supports_own_env_decides_its_bins(config_of):
    model = config_of("atari", ["env.env=Gym", "model.reward_support.env=DMC"]).model
    assert (model.reward_support.size, model.value_support.size) == (51, 601)
    with pytest.raises(Refused, match=r"model\.value_support\.env=Pong must be one of Atari, DMC"):
        config_of("atari", ["model.value_support.env=Pong"])


@pytest.mark.parametrize("name", IGNORED)
def test_another_value_is_refused_only_where_it_asks_for_a_variant(tmp_path, name):
    released = IGNORED[name]
    if released is ANY:
        (file := tmp_path / "theirs.yaml").write_text(
            "".join(f"{key}: other\n" for key in IGNORED if IGNORED[key] is ANY)
        )
        assert name in read_settings(file, []).ignored
        return
    assert read_settings(None, [f"{name}='{released}'"]).ignored == (name,)
    other = not released if isinstance(released, bool) else 0.5
    with pytest.raises(Refused, match=f"{name}={other} asks for a variant.*Set it to {released}"):
        read_settings(None, [f"{name}={other}"])


@pytest.mark.parametrize(
    ("name", "updates", "points"),
    [("atari", 120_000, 601), ("dmc_state", 120_000, 51), ("dmc_image", 220_000, 51)],
)
def test_their_files_resolve_to_the_released_run(config_of, name, updates, points):
    config = config_of(name)
    assert config.total_updates == updates
    assert config.model.value_support.size == points
    assert config.reanalyze.max_age == 200
    assert config.train.load_model_path is None


@pytest.mark.parametrize(("actions", "top", "simulations"), [(3, 2, 4), (9, 4, 16), (18, 8, 16)])
def test_their_atari_file_sizes_the_search_by_the_game(config_of, actions, top, simulations):
    mcts = config_of("atari", spec=Spec((FRAME,), True, actions)).mcts
    assert (mcts.num_top_actions, mcts.num_simulations) == (top, simulations)


def test_our_atari_file_and_the_command_line_fix_the_candidates(config_of, tmp_path):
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
def test_changing_one_count_of_continuous_candidates_derives_the_rest(config_of, override, counts):
    config = config_of("dmc_state", [override])
    assert counts == (
        config.mcts.num_top_actions,
        config.mcts.num_sampled_actions,
        config.model.policy_action_num,
        config.model.random_action_num,
    )


def test_a_key_that_does_nothing_is_refused_outside_their_files(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("tag: a\nrl:\n  td_lambda: 0.9\n")
    with pytest.raises(Refused, match=r"mine\.yaml: rl\.td_lambda does nothing"):
        read_settings(file, [])
    with pytest.raises(Refused, match=r"^rl\.td_lambda does nothing"):
        read_settings("atari", ["rl.td_lambda=0.9"])


def test_a_hydra_block_does_not_make_a_file_theirs(tmp_path):
    text = "env: {env: Atari}\nmcts: {num_top_actions: 6}\nhydra: {run: {dir: .}}\n"
    (file := tmp_path / "mine.yaml").write_text(text)
    assert read_settings(file, []).values["mcts.num_top_actions"] == 6
