import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from frugalzero.envs.codec import Codec
from frugalzero.errors import BadData, Refused
from frugalzero.spec import Part

VECTOR, TWO = Box(-1, 1, (2,)), Discrete(2)


def image(*shape):
    return Box(0, 255, shape, np.uint8)


def test_box_actions_span_low_middle_and_high():
    codec = Codec(VECTOR, Box(np.float32([0, -10]), np.float32([5, 30])))
    decoded = [codec.action(np.full(2, level)).tolist() for level in (-1, 0, 1)]
    assert decoded == [[0, -10], [2.5, 10], [5, 30]]


@pytest.mark.parametrize("shape", [(), (1,), (2,), (2, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_box_actions_arrive_in_the_declared_shape_and_dtype(shape, dtype):
    space = Box(-3, 7, shape, dtype)
    codec = Codec(VECTOR, space, factored=False)
    action = codec.action(np.full(codec.spec.action_size, 0.99, np.float32))
    assert (action.shape, action.dtype) == (shape, dtype)
    assert action == pytest.approx(7, abs=0.06) and action in space


@pytest.mark.parametrize(
    ("space", "size"),
    [
        (Discrete(3, start=-1), 3),
        (Discrete(625), 625),
        (MultiDiscrete([2, 3], start=[5, -1]), 6),
        (MultiDiscrete([[2, 3], [1, 2]]), 12),
        (MultiBinary(3), 8),
        (MultiBinary([2, 2]), 16),
    ],
)
def test_each_index_is_another_valid_action(space, size):
    codec = Codec(VECTOR, space)
    actions = [codec.action(index) for index in range(codec.spec.action_size)]
    assert all(action in space for action in actions)
    assert len({str(action) for action in actions}) == len(actions) == size


@pytest.mark.parametrize(
    ("observations", "actions", "advice"),
    [
        (VECTOR, Box(-np.inf, np.inf, (2,)), "unbounded.*TransformAction"),
        (VECTOR, Tuple([TWO, Text(3)]), r"\[1\] is a Text.*TransformAction"),
        (Dict(a=VECTOR, mission=Text(9)), TWO, "'mission'.*FilterObservation"),
        (image(4, 8, 8, 3), TWO, "env.n_stack"),
        (Discrete(10**9), TWO, "TransformObservation"),
        (Dict(), TWO, "empty"),
    ],
)
def test_unsupported_spaces_are_refused_with_the_way_out(observations, actions, advice):
    with pytest.raises(Refused, match=advice):
        Codec(observations, actions)


@pytest.mark.parametrize(
    ("space", "kind", "shape", "axes"),
    [
        (image(63, 48, 1), "image", (1, 63, 48), (2, 0, 1)),
        (image(20, 30, 3), "image", (3, 20, 30), (2, 0, 1)),
        (image(3, 20, 30), "image", (3, 20, 30), None),
        (image(20, 30), "image", (1, 20, 30), None),
        (image(128), "vector", (128,), None),
        (Box(0, 1, (5, 5, 5)), "grid", (5, 5, 5), (2, 0, 1)),
        (Box(0, 1, (8, 8, 12), np.uint8), "grid", (12, 8, 8), (2, 0, 1)),
        (MultiBinary([17, 9, 9]), "grid", (17, 9, 9), None),
        (Box(0, 1, (2, 3), np.float64), "vector", (6,), None),
    ],
)
def test_arrays_reach_the_model_unscaled_with_channels_first(space, kind, shape, axes):
    space.seed(0)
    codec, raw = Codec(space, TWO), space.sample()
    (part,) = codec.spec.parts
    seen = codec.observation(raw)[part.name]
    assert (part.kind, part.shape, seen.dtype) == (kind, shape, part.dtype)
    np.testing.assert_allclose(seen, (raw.transpose(axes) if axes else raw).reshape(shape), 1e-6)
    assert seen.flags.c_contiguous and not np.shares_memory(seen, raw)


def test_every_part_of_a_nested_observation_reaches_the_model():
    inner = Tuple([Discrete(3, start=-1), MultiBinary(2), MultiDiscrete([2, 3]), image(4, 4)])
    codec = Codec(Dict({"a/b.c": image(4, 4, 3), "rest": inner, "speed": VECTOR}), TWO)
    ones = np.ones((4, 4, 3), np.uint8)
    raw = {"a/b.c": ones, "rest": (1, [1, 0], [0, 1], 7 * ones[..., 0]), "speed": [0.5, -0.5]}
    seen = codec.observation(raw)
    assert [part.name for part in codec.spec.parts] == list(seen) == ["vector", "image0", "image1"]
    assert seen["vector"].tolist() == [0, 0, 1, 1, 0, 1, 0, 0, 1, 0, 0.5, -0.5]
    assert (seen["image0"].mean(), seen["image1"].mean()) == (1, 7)


@pytest.mark.parametrize(
    ("space", "raw", "message"),
    [
        (VECTOR, np.zeros(3), r"shape \(3,\)"),
        (VECTOR, None, "NoneType"),
        (Discrete(3), -1, "outside 0 to 2"),
        (Dict(a=VECTOR), {}, "'a'.* missing"),
        (image(4, 4), np.zeros((4, 4)), "float64"),
    ],
)
def test_an_observation_outside_its_space_is_bad_data(space, raw, message):
    with pytest.raises(BadData, match=message):
        Codec(space, TWO).observation(raw)


def test_the_mask_is_hidden_from_the_model_unless_it_is_all_there_is():
    both = Codec(Dict(action_mask=MultiBinary(3), x=VECTOR), Discrete(3))
    alone = Codec(Dict(action_mask=MultiBinary(3)), Discrete(3))
    assert (both.spec.vector_size, alone.spec.vector_size) == (2, 3)


def test_a_mask_in_info_wins_over_the_observations():
    codec, raw = Codec(VECTOR, TWO), {"action_mask": np.int8([1, 0])}
    assert codec.mask(raw, {"action_mask": None}).tolist() == [True, False]
    assert codec.mask(raw, {"action_mask": [0, 1]}).tolist() == [False, True]
    assert codec.mask(np.zeros(2), {}) is None


@pytest.mark.parametrize("given", [([0, 1], [1, 0, 1]), [0, 1, 1, 0, 1], [0, 0, 0, 1, 0, 1]])
def test_masks_by_dimension_allow_their_combinations(given):
    codec = Codec(VECTOR, MultiDiscrete([2, 3]))
    legal = np.flatnonzero(codec.mask(None, {"action_mask": given}))
    assert [codec.action(index).tolist() for index in legal] == [[1, 0], [1, 2]]


@pytest.mark.parametrize("actions", [Box(-2, 3, (2, 1), np.float64), MultiDiscrete([2, 3])])
def test_a_codec_survives_json(actions):
    space = Dict(a=Tuple([Discrete(4, start=2), image(6, 5, 3)]), b=Box(0, 1, (3, 3)), seed=0)
    codec, raw = Codec(space, actions), space.sample()
    again, action = Codec.from_json(codec.to_json()), 4 if codec.spec.discrete else [0.3, -1]
    assert again.spec == codec.spec
    np.testing.assert_equal(again.observation(raw), codec.observation(raw))
    np.testing.assert_array_equal(again.action(action), codec.action(action), strict=True)


def test_the_stored_form_stays_readable():
    codec = Codec.from_json(
        '{"observation": [{"path": ["eye", 0], "kind": "image", "shape": [4, 5, 3],'
        ' "channels_last": true, "sizes": [], "starts": []}],'
        ' "choices": {"shape": [], "dtype": "int64", "sizes": [3], "starts": [-1]}}'
    )
    assert codec.spec.parts == (Part("image0", "image", (3, 4, 5)),)
    assert codec.action(0) == -1
