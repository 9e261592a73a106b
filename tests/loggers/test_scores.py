import numpy as np
import pytest
from support import ROOT, evaluate, rows, train

from frugalzero.envs.figures import HELD, MOST_NAMES, Figures
from frugalzero.loggers.scores import interval


@pytest.mark.parametrize("count", [2, 5, 6, 10, 100])
def test_an_interval_holds_the_true_mean_19_times_in_20(count):
    draws = np.random.default_rng(0).normal(size=(3000, count)).tolist()
    assert np.mean([low < 0 < high for low, high in map(interval, draws)]) == pytest.approx(
        0.95, abs=0.012
    )


def test_only_noisy_scores_get_more_episodes_and_the_count_repeats(tmp_path):
    def episodes(name, task):
        own = {"eval__n_episodes": "auto", "eval__extra_steps": 300, "eval__max_episode_steps": 10}
        final = train(tmp_path / name, env__factory=task, **own)["final"]
        assert evaluate(tmp_path / name) == final["score"]
        return len(final["scores"])

    assert episodes("noisy", f"{ROOT}/probes/tasks.py:Inventory") == 40
    assert episodes("steady", f"{ROOT}/tests/toy_envs.py:counting") == 10
    (row,) = rows(tmp_path / "noisy", "final/score")
    assert row["final/random/gain"] == pytest.approx(row["final/score"] - row["final/random/score"])
    assert row["final/score_low"] < row["final/score"] < row["final/score_high"]
    assert evaluate(tmp_path / "noisy", eval__n_episodes=3) == np.mean(row["final/scores"][:3])


def test_figures_are_bounded_named_as_text_and_count_every_held_frame():
    figures = Figures()
    odd = {"a/b\n": np.array([2.0]), "deep": {"x": True}, "nan": np.nan, "hash": 10**400}
    figures.add({"cost": 1, HELD: [{"cost": 2}, {"cost": 4}], "text": "no"} | odd)
    figures.add({f"name{n}": n for n in range(100)} | {"is_success": 1.0})
    found = figures.summary()
    assert (found["info/cost/sum"], found["info/cost/last"], found["success"]) == (7, 1, 1)
    assert found["info/a_b_/mean"] == 2 and found["info/deep.x/last"] == 1
    assert len(found) == 3 * (MOST_NAMES + 1) + 1
