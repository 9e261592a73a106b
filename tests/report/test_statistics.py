import numpy as np
import pytest

from frugalzero.report.statistics import Estimate, averages


def values(estimates):
    return {name: estimate.value for name, estimate in estimates.items()}


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert values(averages([[0, 1, 2, 3, 4, 11, 19, 800]])) == {
        "mean": 105,
        "median": 3.5,
        "iqm": 5,
    }


def test_games_weigh_the_same_however_many_runs_they_have():
    assert values(averages([[0, 0], [3], [9]])) == {"mean": 4, "median": 3, "iqm": 1.5}


def test_the_interval_of_a_mean_spans_about_two_standard_errors_each_way():
    scores = np.random.default_rng(1).normal(size=100)
    expected = scores.mean() + np.array([-1.96, 1.96]) * scores.std() / 10
    assert averages([scores])["mean"].interval == pytest.approx(expected, abs=0.015)


def test_runs_are_resampled_within_their_game():
    assert averages([[0, 0], [10, 10]])["mean"].interval == (5, 5)


def test_a_single_run_has_no_interval():
    assert averages([[7]])["mean"] == Estimate(7, None)


def test_games_are_resampled_when_each_has_one_run():
    assert averages([[0], [10]])["mean"] == Estimate(5, (0, 10))
