import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from frugalzero.replay.outliers import Usual


def scales(readings, streams=1, steps=100):
    usual, by_time = Usual.empty(1), np.float32(readings).reshape(streams, -1).T
    for start in range(0, len(by_time), steps):
        piece = by_time[start : start + steps]
        usual = usual.including(piece.reshape(-1, 1), np.tile(np.arange(streams), len(piece)))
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


def knocked_wheel(rng):
    """Its speed: it creeps, and now and then a knock sets it spinning for a while."""
    knocks = rng.normal(0, 3, 6000) * (rng.random(6000) < 0.003)
    return np.convolve(knocks, np.linspace(1, 0, 25))[:6000] + rng.normal(0, 1e-3, 6000)


def braked_wheel(rng):
    knocks = rng.normal(0, 3, 6000) * (rng.random(6000) < 0.03)
    return np.convolve(knocks, [1, 0.2, 1e-2, 1e-4, 1e-6])[:6000] + rng.normal(0, 1e-10, 6000)


@pytest.mark.parametrize("wheel", [knocked_wheel, braked_wheel])
@pytest.mark.parametrize(("streams", "steps"), [(1, 100), (4, 9), (20, 1)])
def test_what_mostly_rests_is_scaled_by_its_motion(wheel, streams, steps):
    readings = wheel(np.random.default_rng(0))
    assert scales(readings, streams, steps) == pytest.approx((readings.mean(), readings.std()))


def test_a_fault_beside_such_motion_is_still_wild():
    readings = knocked_wheel(np.random.default_rng(0))
    clean = readings.std()
    readings[::997] = 9999
    assert clean < scales(readings)[1] < 10 * clean


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("fault", ["spikes", "long tails", "bursts", "a noisy stuck value"])
def test_faults_are_not_taken_for_motion(fault, seed):
    rng = np.random.default_rng(seed)
    readings, lasting = rng.normal(0, 1, 6000), np.arange(6000) % 200 >= 180
    readings += {
        "spikes": rng.normal(0, 100, 6000) * (rng.random(6000) < 0.1),
        "long tails": 10 * rng.standard_cauchy(6000) * (rng.random(6000) < 0.1),
        "bursts": rng.normal(0, 1000, 6000) * lasting,
        "a noisy stuck value": 9999 * lasting,
    }[fault]
    assert scales(readings)[1] < 2


@given(st.lists(st.integers(1, 700), min_size=1, max_size=8))
def test_the_sample_is_small_and_spread_evenly_however_the_readings_arrive(sizes):
    usual, readings = Usual.empty(1), np.arange(sum(sizes), dtype=np.float32)[:, None]
    for piece in np.split(readings, np.cumsum(sizes)[:-1]):
        usual = usual.including(piece, np.zeros(len(piece), int))
    assert min(256, len(readings)) <= len(usual.sample) <= 512
    assert np.array_equal(usual.sample, readings[:: usual.counts[1]])
