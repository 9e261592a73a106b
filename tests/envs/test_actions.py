import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given
from hypothesis import strategies as st

from frugalzero.envs.codec import Codec
from frugalzero.envs.rows import row_of
from frugalzero.errors import BadData
from frugalzero.model import sampling
from frugalzero.model.distribution import Distribution

SEEN = Box(0, 1, (1,))
LEAVES = st.sampled_from(
    [
        Discrete(3, start=-1),
        Discrete(5000),
        MultiDiscrete([[2, 3], [1, 9]]),
        MultiBinary(70),
        Box(-2, 5, (2,)),
        Box(-1, 3, (), np.int8),
        Box(0, 1000, (1,), np.int64),
    ]
)
SPACES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(Tuple)
        | st.dictionaries(st.sampled_from("abc"), inner, min_size=1).map(Dict)
    ),
    max_leaves=5,
)


@given(SPACES)
def test_any_nesting_goes_to_the_core_and_back(space):
    codec = Codec.from_json(Codec(SEEN, space).to_json())
    actions = sampling.random(codec.spec, 4, None, np.random.default_rng(0))
    batch = codec.actions.decode(actions, (4,))
    for row, action in enumerate(actions):
        own = codec.action(action)
        assert space.contains(own)
        np.testing.assert_equal(row_of(batch, row), own)
        np.testing.assert_allclose(codec.actions.encode(own), action, atol=2e-3)


@pytest.mark.parametrize(
    ("space", "listed", "factors"),
    [
        (MultiDiscrete([8, 8]), True, ()),
        (Dict(a=Discrete(2), b=Box(0, 4, (1,), np.int64)), True, ()),
        (Box(0, 4, (8,), np.int64), False, (5,) * 8),
        (Box(0, 100, (2,), np.int64), False, ()),
        (Tuple([Box(0, 1, (2,)), Discrete(3)]), False, (3,)),
    ],
)
def test_small_spaces_are_listed_and_others_factored(space, listed, factors):
    spec = Codec(SEEN, space).spec
    assert (spec.discrete, spec.factors) == (listed, factors)


MIXED = Codec(SEEN, Dict(a=Discrete(2), b=Box(0, 1, (1,)), c=MultiDiscrete([3, 2])))


@pytest.mark.parametrize(
    "mask",
    [
        [1, 1, 0, 1, 0, 1, 0],
        {"c": ([0, 1, 0], [1, 0])},
        {"a": None, "b": None, "c": np.int8([0, 1, 0, 1, 0])},
    ],
)
def test_a_mask_holds_for_each_factor_in_any_form(mask):
    legal = MIXED.mask(None, {"action_mask": mask})[None].repeat(50, 0)
    actions = sampling.random(MIXED.spec, 50, legal, np.random.default_rng(0))
    own = MIXED.actions.decode(actions, (50,))
    assert (own["c"] == [1, 0]).all() and set(own["a"]) == {0, 1}


def test_a_mask_for_a_key_that_is_not_there_is_bad_data():
    with pytest.raises(BadData, match="'z'"):
        MIXED.mask(None, {"action_mask": {"z": [1, 0]}})


def test_each_factor_is_fitted_to_its_own_share_of_the_weights():
    spec, rng = MIXED.spec, np.random.default_rng(0)
    candidates, weights = sampling.random(spec, 6, None, rng), rng.dirichlet(np.ones(6))
    output, distribution = torch.zeros(9, requires_grad=True), Distribution(spec, 0.1)
    distribution.fit(
        output, *map(torch.tensor, (weights, candidates)), torch.zeros(1)
    ).loss.backward()
    shares = np.zeros(7)
    for flags, weight in zip(sampling.flags_of(candidates, spec), weights, strict=True):
        shares[flags] += weight
    even = 1 / np.repeat(spec.factors, spec.factors)
    np.testing.assert_allclose(output.grad[2:], even - shares, atol=1e-6)


def test_a_factor_is_drawn_by_its_chances_and_never_where_masked():
    logits = np.array([[-np.inf, 0, -np.inf, np.log(3), -np.inf]])
    picked = sampling.picked(logits, np.linspace(1e-7, 1, 1000)[:, None])
    assert np.bincount(picked.ravel()).tolist() == [0, 250, 0, 750]
