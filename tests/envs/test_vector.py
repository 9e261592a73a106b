"""A `VectorEnv`, from its own steps to the replay's episodes."""

import numpy as np
import pytest
from support import ROOT, evaluate, resume, rows, train

from frugalzero.datasets.run_source import RunSource
from frugalzero.errors import Refused

BATCHED = f"{ROOT}/tests/toy_plants.py:batched"


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_each_episode_is_stored_whole_with_its_final_observation(tmp_path, mode):
    found = train(tmp_path, env__factory=BATCHED, env__kwargs={"mode": mode}, eval__n_episodes=4)
    episodes = list(RunSource(tmp_path, tmp_path).replay.episodes())
    assert sum(len(each.reward) for each in episodes) == 120
    unfinished = 0
    for episode in episodes:
        copy, number, step = episode.observation["vector"].T
        assert len({*copy}) == len({*number}) == 1
        assert step.tolist() == [0, *episode.reward] == list(range(len(step)))
        assert (episode.legal == (np.arange(3) != step[:-1, None] % 3)).all()
        whole = step[-1] == copy[0] + 2
        assert episode.terminated == (whole and copy[0] % 2 == 0)
        unfinished += not whole
    assert unfinished <= 3
    assert all(
        r["train/info/cost/sum"] == r["train/return"] for r in rows(tmp_path, "train/return")
    )
    assert found["final"]["scores"] == [3, 6, 10, 3] and evaluate(tmp_path) == 5.5
    assert resume(tmp_path, data__total_transitions=151)["transitions"] == 151


def test_it_takes_turns_as_one_instance(tmp_path):
    found = train(
        tmp_path,
        env__factory=BATCHED,
        env__kwargs={"mode": "NextStep"},
        env__instances=1,
        train__eval_interval=10,
    )
    assert found["final"]["scores"] == [3, 6] == rows(tmp_path, "eval/scores")[0]["eval/scores"]


def test_preprocessing_is_refused_and_not_ignored(tmp_path):
    with pytest.raises(Refused, match=r"VectorEnv.*env.n_skip"):
        train(tmp_path, env__factory=BATCHED, env__kwargs={"mode": "NextStep"}, env__n_skip=2)
