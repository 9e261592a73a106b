import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frugalzero.replay.outliers import Usual


def scales(readings, at_once=100):
    usual = Usual.empty(1)
    for start in range(0, len(readings), at_once):
        usual = usual.including(np.float32(readings[start : start + at_once, None]))
    mean, variance = usual.tamed(readings.mean(keepdims=True), readings.var(keepdims=True))
    return mean.item(), variance.item() ** 0.5


@pytest.mark.parametrize("wild", [9999.0, -1e30])
@pytest.mark.parametrize("where", [slice(1), slice(2500, 2501), slice(3, None, 11)])
def test_wild_readings_do_not_set_the_scale(wild, where):
    readings = np.random.default_rng(0).uniform(0, 10, 3000)
    readings[where] = wild
    mean, std = scales(readings)
    assert 4 < mean < 7
    assert 2 < std < 6


RNG = np.random.default_rng(0)
ORDINARY = {
    "a bell": RNG.normal(3, 2, 5000),
    "a rare flag": 1.0 * (RNG.random(5000) < 0.005),
    "a constant": np.full(5000, 7.0),
    "contacts": RNG.exponential(50, 5000) * (RNG.random(5000) < 0.1),
    "motion, then holding still": np.append(RNG.normal(0, 1, 500), RNG.normal(0, 1e-4, 9000)),
    "a growing speed": RNG.normal(np.linspace(0, 50, 5000)),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_readings_keep_their_mean_and_deviation(name):
    readings = ORDINARY[name]
    assert scales(readings) == pytest.approx((readings.mean(), readings.std()))


@given(st.lists(st.integers(1, 700), min_size=1, max_size=8))
def test_the_sample_is_small_and_spread_evenly_however_the_readings_arrive(sizes):
    usual, readings = Usual.empty(1), np.arange(sum(sizes), dtype=np.float32)[:, None]
    for piece in np.split(readings, np.cumsum(sizes)[:-1]):
        usual = usual.including(piece)
    assert min(256, len(readings)) <= len(usual.sample) <= 512
    assert np.array_equal(usual.sample, readings[:: usual.counts[1]])
