from itertools import pairwise
from typing import get_args

import pytest
from gymnasium import spaces
from support import CONTINUOUS, DISCRETE, PIXELS

from frugalzero.envs.codec import Codec
from frugalzero.errors import Refused
from frugalzero.settings import recipes
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import KEYS, Recipe
from frugalzero.spec import Spec


def test_the_budget_follows_from_the_ratios():
    ratios = {"train.replay_ratio": 0.29, "train.offline_ratio": 0.5}
    config = resolve({"data.total_transitions": 100} | ratios, DISCRETE)
    assert (config.train.start_transitions, config.online_updates) == (50, 29)
    assert (config.total_updates, config.capacity) == (43, 100)


@pytest.mark.parametrize(("actions", "expected"), [(3, (2, 4)), (6, (4, 16)), (18, (8, 16))])
def test_ataris_search_follows_the_game(actions, expected):
    mcts = resolve({"agent_name": "atari_agent"}, Spec(PIXELS.parts, True, actions)).mcts
    assert (mcts.num_top_actions, mcts.num_simulations) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (16, 16, 4, 12)),
        ({"mcts.num_sampled_actions": 8}, (8, 8, 2, 6)),
        ({"model.policy_action_num": 1}, (13, 13, 1, 12)),
        ({"mcts.num_top_actions": 32}, (32, 32, 8, 24)),
        ({"mcts.num_top_actions": 4}, (4, 16, 4, 12)),
    ],
)
def test_one_count_of_candidates_decides_the_rest(given, expected):
    config = resolve({"agent_name": "dmc_state_agent"} | given, CONTINUOUS)
    mcts, model = config.mcts, config.model
    found = mcts.num_top_actions, mcts.num_sampled_actions
    assert (*found, model.policy_action_num, model.random_action_num) == expected


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"train.start_transitions": 30_000}, "train.start_transitions"),
        ({"ray.single_process": True, "ddp.world_size": 2}, "ray.single_process"),
        ({"ddp.world_size": 5}, "train.batch_size"),
        ({"data.buffer_size": 5}, "data.buffer_size"),
        ({"agent_name": "atari_agent"}, "agent_name"),
        ({"device": "gpu"}, "device=gpu"),
        ({"device": "cuda:99"}, "device=cuda:99"),
        ({"model.value_support.range": (3.0, 1.0)}, "model.value_support.range"),
        ({"mcts.num_top_actions": 9, "mcts.num_sampled_actions": 4}, "mcts.num_top_actions"),
    ],
)
def test_what_cannot_hold_is_refused_by_name(given, named):
    with pytest.raises(Refused, match=named):
        resolve(given, CONTINUOUS)


@pytest.mark.parametrize("name", ["model.decoder", "model.periodic"])
def test_options_for_vectors_need_one_and_the_compact_network(name):
    for given, spec in (
        ({"model.patches": False}, PIXELS),
        ({"agent_name": "dmc_state_agent"}, CONTINUOUS),
    ):
        with pytest.raises(Refused, match=f"{name}=true needs"):
            resolve(given | {name: True}, spec)


@pytest.mark.parametrize(
    ("given", "points"),
    [
        ({"agent_name": "atari_agent", "env.env": "Gym"}, 601),
        ({"agent_name": "dmc_image_agent", "env.env": "Atari"}, 51),
        ({"agent_name": "atari_agent", "model.value_support.range": (-5.0, 5.0)}, 11),
        ({"env.env": "Atari", "model.value_support.range": (-5.0, 5.0)}, 11),
        ({"env.env": "Gym", "model.value_support.range": (-5.0, 5.0)}, 101),
    ],
)
def test_a_familys_range_brings_its_bins_to_any_environment(given, points):
    assert resolve(given, PIXELS).model.value_support.size == points


@pytest.mark.parametrize(
    ("given", "episode_limit", "interval"),
    [
        ({}, 200, 2250),
        ({}, 1000, 6000),
        ({}, 27_000, 7500),
        ({"train.stop_score": 200.0}, 1000, 2250),
    ],
)
def test_long_episodes_are_evaluated_less_often(given, episode_limit, interval):
    assert resolve(given, DISCRETE, episode_limit).train.eval_interval == interval


@pytest.mark.parametrize(("text", "scale"), [("Running", "running"), ("null", None), ("2", 2.0)])
def test_the_reward_scale_is_a_number_a_word_or_nothing(text, scale):
    given = read_settings(None, [f"model.reward_scale={text}"]).values
    assert resolve(given, DISCRETE).model.reward_scale == scale


@pytest.mark.parametrize(
    ("given", "twins"),
    [
        ({}, True),
        ({"model.value_support.bins": 31}, False),
        ({"model.value_support.range": (0.0, 1.0)}, False),
        ({"model.raw_means": False}, False),
    ],
)
def test_twin_values_give_way_to_whoever_asks_for_bins(given, twins):
    assert resolve(given | {"device": "cpu"}, CONTINUOUS).model.twin_values is twins


def test_twin_values_are_refused_beside_a_range():
    with pytest.raises(Refused, match=r"model\.twin_values=true needs"):
        resolve({"model.twin_values": True, "model.value_support.range": (0.0, 1.0)}, DISCRETE)


@pytest.mark.parametrize("name", get_args(Recipe))
def test_each_recipe_names_itself_and_gives_every_default_that_the_schema_leaves_to_it(name):
    recipe = recipes.option("recipe", name)
    assert recipe["recipe"] == name
    assert {name for name, key in KEYS.items() if key.by_recipe} <= recipe.keys()


@pytest.mark.parametrize(
    ("space", "memory", "width"),
    [
        (spaces.Box(-1, 1, (64,)), False, 64),
        (spaces.Box(-1, 1, (65,)), False, 128),
        (spaces.Box(-1, 1, (8,)), True, 64),
        (spaces.Discrete(500), False, 64),
    ],
)
def test_the_network_widens_for_many_readings_but_not_for_codes_or_a_memory(space, memory, width):
    spec = Codec(space, spaces.Discrete(2)).remembering(memory).spec
    assert resolve({"model.memory": memory}, spec).model.hidden_shape == width
    assert resolve({"model.hidden_shape": 32}, spec).model.hidden_shape == 32


@pytest.mark.parametrize("spec", [DISCRETE, CONTINUOUS, PIXELS])
def test_each_size_spends_more_than_the_last_and_medium_is_the_default(spec):
    def sized(*words):
        return resolve(read_settings(None, words).values, spec)

    sizes = [sized(f"size={name}") for name in ("small", "medium", "large")]
    for less, more in pairwise(sizes):
        assert less.model.hidden_shape < more.model.hidden_shape
        assert less.train.batch_size < more.train.batch_size
        assert less.total_updates < more.total_updates
        assert less.mcts.num_simulations <= more.mcts.num_simulations
    assert sizes[1] == sized()


def test_a_size_wins_over_the_preset_and_a_key_over_the_size():
    values = read_settings("atari_cpu", ["train.batch_size=7", "size=large"]).values
    assert (values["model.hidden_shape"], values["train.batch_size"]) == (128, 7)
    assert values["rl.td_steps"] == 8


def test_a_recipe_can_be_named_and_auto_stands_for_its_value():
    config = resolve({"recipe": "offline", "rl.td_steps": "auto", "rl.discount": 0.9}, DISCRETE)
    assert (config.recipe, config.rl.td_steps, config.rl.discount) == ("offline", 40, 0.9)
    assert resolve({"recipe": "dmc_state"}, CONTINUOUS).agent_name == "dmc_state_agent"
