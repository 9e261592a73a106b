import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT
from tabular import random_table, run

LINES = (ROOT / "tests/data/search_cases.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES if line.strip()]


@pytest.mark.parametrize("waves", [True, False])
@pytest.mark.parametrize("case", CASES, ids=range(len(CASES)))
def test_search_gives_the_recorded_answers(case, waves):
    sizes = case["num_simulations"], case["num_top_actions"], case["discount"]
    found, _ = run(case, [case["legal"]], [case["gumbel"]], *sizes, waves)
    expected = case["expected"]
    assert found.visits[0].tolist() == expected["visits"]
    assert found.action[0] == expected["action"]
    assert found.policy[0] == pytest.approx(expected["policy_target"], abs=1e-4)
    assert found.value[0] == pytest.approx(expected["search_value"], abs=1e-4)


@pytest.mark.parametrize(
    ("top", "simulations", "waves", "sizes"),
    [(16, 32, True, [16, 8, 4, 4]), (8, 16, True, [8, 4, 2, 2]), (8, 16, False, [1] * 16)],
)
def test_a_round_is_one_model_call(top, simulations, waves, sizes):
    table = random_table(np.random.default_rng(0), 16)
    _, calls = run(table, np.ones((1, 16), bool), np.zeros((1, 16)), simulations, top, waves=waves)
    assert calls == sizes


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 12))
def test_every_root_gets_its_simulations_on_legal_actions_whatever_the_batch(seed, budget, top):
    rng = np.random.default_rng(seed)
    table = random_table(rng, 9)
    legal = np.array([rng.permutation(9) < count for count in (1, 3, 5, 7, 9)])
    gumbel = rng.gumbel(size=legal.shape)
    together, _ = run(table, legal, gumbel, budget, top)
    assert (together.visits.sum(1) == budget).all()
    assert not together.visits[~legal].any()
    assert not together.policy[~legal].any()
    assert together.policy.sum(1) == pytest.approx(1, abs=1e-5)
    for root, action in enumerate(together.action):
        assert together.visits[root, action] == together.visits[root].max()
        alone, _ = run(table, legal[root : root + 1], gumbel[root : root + 1], budget, top)
        for one, many in zip(alone, together, strict=True):
            assert np.array_equal(one[0], many[root])


def by_the_book(table, state, visits):
    """The mean return of a node below the root after so many visits, without any shortcut."""

    def new(state):
        value = float(np.float32(table["value"][state]))
        return {"state": state, "value": value, "mean": value, "count": 1, "children": {}}

    def visit(node):
        state, children = node["state"], node["children"]
        logits, reward = (np.float64(np.float32(table[k][state])) for k in ("logits", "reward"))
        counts = np.array(
            [children[a]["count"] if a in children else 0 for a in range(len(logits))]
        )
        q = np.full(len(logits), node["value"])
        if seen := list(children):
            found = [reward[a] + 0.997 * children[a]["mean"] for a in seen]
            q = (q + counts.sum() * np.average(found, weights=np.exp(logits[seen]))) / node["count"]
            q[seen] = found
        scores = np.exp(logits + (50 + counts.max()) * 0.1 * (q - q.min()) / max(np.ptp(q), 0.01))
        action = np.argmax(scores / scores.sum() - counts / node["count"])
        if action in children:
            gain = visit(children[action])
        else:
            children[action] = new(table["next_state"][state][action])
            gain = children[action]["value"]
        gain = reward[action] + 0.997 * gain
        node["count"] += 1
        node["mean"] += (gain - node["mean"]) / node["count"]
        return gain

    node = new(state)
    for _ in range(visits - 1):
        visit(node)
    return node["mean"]


@given(st.integers(0, 2**32), st.integers(2, 4), st.booleans())
def test_the_walk_below_the_root_follows_the_formula(seed, actions, close):
    table = random_table(np.random.default_rng(seed), actions)
    if close:  # a node whose actions are worth nearly the same, and far less than it expected
        table |= {"reward": table["reward"] / 100, "value": np.array([0, 50, 0, 0, 0, 0])}
        table["next_state"] = np.maximum(2, table["next_state"])
        table["next_state"][0] = 1
    found, _ = run(table, [np.arange(actions) == 0], np.zeros((1, actions)), 25, 2)
    below = table["reward"][0, 0] + 0.997 * by_the_book(table, table["next_state"][0, 0], 25)
    assert found.value[0] == pytest.approx((table["value"][0] + 25 * below) / 26, abs=1e-4)


def test_ties_go_to_the_lowest_index():
    table = {
        name: np.zeros_like(x) for name, x in random_table(np.random.default_rng(0), 6).items()
    }
    found, _ = run(table, [[False, True, True, True, True, True]], np.zeros((1, 6)), 6, 3)
    assert found.visits[0].tolist() == [0, 3, 2, 1, 0, 0]
    assert found.action[0] == 1


def test_extreme_logits_and_values_give_a_finite_answer():
    table = random_table(np.random.default_rng(1), 4)
    table |= {"logits": table["logits"] * 1e4, "value": table["value"] * 1e6}
    found, _ = run(table, np.ones((1, 4), bool), np.zeros((1, 4)), 200, 4)
    assert np.isfinite(found.policy).all()
    assert np.isfinite(found.value).all()
