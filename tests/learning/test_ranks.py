import numpy as np
import pytest
from support import same
from updates import on_two_ranks, play, workload

# No batch norm and no sampling noise; SGD, since Adam magnifies rounding in tiny gradients.
PLAIN = {
    "train.entropy_coeff": 0.0,
    "train.final_entropy": None,
    "optimizer.type": "SGD",
    "optimizer.lr": 0.05,
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    config, spec, batches = workload("state")
    reward = batches[1].reward.copy()
    reward[-1] = np.nan  # in the second rank's half
    jobs = {
        "plain": workload("compact", **PLAIN),
        "soap": (*workload("compact")[:2], workload("compact")[2] * 6),  # past a turn of its axes
        "whole": (config, spec, batches),
        "early": (config, spec, batches[:3]),
        "not_finite": (config, spec, [batches[0], batches[1]._replace(reward=reward)]),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        ranks = on_two_ranks(folder / "first", list(jobs.values()))
        results = {name: pair for name, *pair in zip(jobs, *ranks, strict=True)}
        resumed = (config, spec, batches[3:], results["early"][0][1])
        return results | {"late": [each for (each,) in on_two_ranks(folder / "second", [resumed])]}


def test_two_ranks_give_the_weights_of_one(played):
    _, alone = play(*workload("compact", **PLAIN))
    for name, array in played["plain"][0][1].items():
        np.testing.assert_allclose(array, alone[name], atol=1e-5, err_msg=name)


def test_ranks_stay_identical_with_batch_norm_and_noise(played):
    (first_losses, first), (second_losses, second) = played["whole"]
    assert first_losses != second_losses
    assert same(first, second)


def test_ranks_stay_identical_under_soap(played):
    (_, first), (_, second) = played["soap"]
    assert not np.array_equal(first["axes1.policy.0.weight"], np.eye(64))
    assert same(first, second)


def test_new_ranks_go_on_bit_for_bit(played):
    for whole, early, late in zip(played["whole"], played["early"], played["late"], strict=True):
        assert early[0] + late[0] == whole[0]
        assert same(late[1], whole[1])


def test_all_ranks_skip_an_update_that_is_not_finite_on_one_of_them(played):
    (losses, first), (_, second) = played["not_finite"]
    assert np.isnan(losses[1]).all()
    assert same(first, second)
    assert all(np.isfinite(array).all() for array in first.values())
