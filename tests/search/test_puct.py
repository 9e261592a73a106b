import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CONTINUOUS, ROOT, configure
from tabular import random_table, run

from frugalzero.search.planner import make_planner
from frugalzero.search.puct import with_root_noise

# Written by benchmarks/peers/mctx_puct.py, with mctx 0.0.71.
CASES = list(map(json.loads, (ROOT / "tests/data/puct_cases.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_visits_and_values_are_those_of_mctx(case):
    settings = case["mcts"] | {"algorithm": "puct", "value_minmax_delta": 1e-8}
    found, _ = run(case, [case["legal"]], np.zeros((1, len(case["legal"]))), 1, 1, **settings)
    assert found.visits[0].tolist() == case["visits"]
    assert found.value[0] == pytest.approx(case["search_value"], abs=1e-3)
    assert found.action[0] == np.argmax(case["visits"])


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([1, 1e4]))
def test_each_root_spends_its_simulations_on_legal_actions_as_it_would_alone(seed, budget, size):
    rng = np.random.default_rng(seed)
    table = random_table(rng, 9)
    table["logits"] *= size
    legal = np.array([rng.permutation(9) < count for count in (1, 3, 9)])
    gumbel = rng.gumbel(size=legal.shape)
    together, _ = run(table, legal, gumbel, budget, 1, algorithm="puct")
    assert (together.visits.sum(1) == budget).all()
    assert not together.visits[~legal].any()
    assert together.policy == pytest.approx(together.visits / budget)
    assert together.visits[range(3), together.action].all()
    alone, _ = run(table, legal[2:], gumbel[2:], budget, 1, algorithm="puct")
    assert np.array_equal(alone.visits[0], together.visits[2])


def test_actions_are_drawn_in_proportion_to_their_visits():
    rng = np.random.default_rng(3)
    table, legal = random_table(rng, 4), np.ones((4000, 4), bool)
    found, _ = run(table, legal, rng.gumbel(size=legal.shape), 20, 1, algorithm="puct", c_init=9)
    assert np.count_nonzero(found.policy[0]) > 1
    assert np.bincount(found.action, minlength=4) / 4000 == pytest.approx(found.policy[0], abs=0.03)


def test_root_noise_is_a_dirichlet_share_over_the_legal_actions():
    logits = np.tile(np.float32([np.log(9), 0, -np.inf]), (20_000, 1))
    mixed = np.exp(with_root_noise(logits, configure().mcts, np.random.default_rng(0)))
    assert mixed.mean(0) == pytest.approx([0.75 * 0.9 + 0.125, 0.75 * 0.1 + 0.125, 0], abs=0.005)
    assert mixed[:, 0].var() == pytest.approx(0.25**2 / 4 / (2 * 0.3 + 1), rel=0.05)


def test_among_sampled_actions_each_root_finds_what_it_would_alone():
    config = configure(
        CONTINUOUS, mcts__algorithm="puct", mcts__inner_spread=0, model__init_zero=False
    )
    planner = make_planner(config, CONTINUOUS, "cpu")
    stacks = np.random.default_rng(0).standard_normal((6, 1, 2), np.float32)

    def values(rows):
        return planner.plan({"vector": rows}, None, np.random.default_rng(1), False).targets.value

    alone = np.concatenate([values(row[None]) for row in stacks])
    assert values(stacks) == pytest.approx(alone, abs=1e-3)
