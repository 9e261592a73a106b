import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import DISCRETE, configure, counted

from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.replay.statistics import Statistics
from frugalzero.settings.sections import for_replay


@pytest.fixture(params=["memory", "disk"])
def make(request, tmp_path):
    def make(**changes):
        usual = {"data__total_transitions": 10**4, "data__num_envs": 1, "rl__discount": 0.9}
        return Replay(
            for_replay(configure(data__storage=request.param, **usual | changes)),
            DISCRETE,
            tmp_path,
        )

    return make


def window(replay, start, update=0):
    batch = replay.sample(2000, update)
    return map_arrays(lambda array: array[list(batch.ids).index(start)], batch)


def test_adding_tells_where_the_data_went_and_sampling_returns_it(make):
    replay = make(rl__unroll_steps=2, env__n_stack=3)
    assert replay.add(counted([1, 2, 3, 4], episode=7)) == 0
    assert replay.add(counted([5], episode=7, start=4)) == 4
    found = window(replay, 1)
    assert found.frames["vector"][:5].tolist() == [[7, 0], [7, 0], [7, 1], [7, 2], [7, 3]]
    assert found.action.tolist() == [1, 2]
    assert found.reward.tolist() == [2, 3]
    assert found.targets.value.tolist() == [101, 102, 103]
    assert found.targets.policy.argmax(1).tolist() == [1, 2, 0]


@pytest.mark.parametrize(("terminated", "expected"), [(True, 2.71), (False, 10.0)])
def test_only_a_truncated_episode_bootstraps(make, terminated, expected):
    replay = make(rl__td_steps=5, rl__unroll_steps=5)
    replay.add(counted([1, 1, 1], terminated=terminated))
    found = window(replay, 0)
    assert found.td_return[0] + 10 * found.td_discount[0] == pytest.approx(expected)
    assert found.frames["vector"][found.bootstrap_at[0]].tolist() == [0, 3]
    assert found.real.tolist() == [True] * 3 + [False] * 3
    assert found.absorbed.tolist() == [False] * 3 + [terminated] * 3
    assert found.reward.tolist() == [1, 1, 1, 0, 0]


def test_actions_after_the_end_are_random(make):
    replay = make()
    replay.add(counted([1], terminated=True))
    actions = replay.sample(100).action
    assert set(actions[:, 0]) == {0}
    assert set(actions[:, 1]) == {0, 1, 2}


def test_an_episode_in_pieces_gives_the_same_batches(make):
    whole, pieces, rewards = make(), make(), np.arange(30.0)
    whole.add(counted(rewards, terminated=True))
    for start, end in ((0, 1), (1, 13), (13, 30)):
        pieces.add(counted(rewards[start:end], start=start, terminated=end == 30))
    map_arrays(np.testing.assert_array_equal, whole.sample(200), pieces.sample(200))


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 6), st.integers(1, 25))
def test_windows_stay_in_their_episode_while_the_replay_wraps(make, seed, stack, unroll, td):
    rng, capacity = np.random.default_rng(seed), 70
    replay = make(
        data__buffer_size=capacity, env__n_stack=stack, rl__unroll_steps=unroll, rl__td_steps=td
    )
    lengths, shipped, playing, sampled = [], [], {}, set()
    while replay.count < 10 * capacity:
        stream = rng.integers(3)
        if stream not in playing:
            playing[stream] = len(lengths)
            lengths.append([1, 2, 50][len(lengths) % 3])
            shipped.append(0)
        episode = playing[stream]
        start = shipped[episode]
        shipped[episode] = end = min(lengths[episode], start + rng.integers(1, 20))
        over = end == lengths[episode]
        ending = {"terminated": over and episode % 2 == 0, "stream": stream}
        replay.add(counted(1 + np.arange(start, end), episode=episode, start=start, **ending))
        if over:
            del playing[stream]
        batch = replay.sample(8)
        assert (batch.ids >= replay.count - capacity).all()
        for row, frames in enumerate(batch.frames["vector"].astype(int)):
            episode, step = frames[stack - 1]
            sampled.add(lengths[episode])
            assert (frames[:, 0] == episode).all()
            wanted = np.clip(step + np.arange(1 - stack, unroll + 1), 0, shipped[episode])
            assert frames[: stack + unroll, 1].tolist() == wanted.tolist()
            for k in np.flatnonzero(batch.real[row]):
                last, at = min(step + k + td, shipped[episode]), batch.bootstrap_at[row, k]
                wanted = np.maximum(0, last + np.arange(1 - stack, 1))
                assert frames[at : at + stack, 1].tolist() == wanted.tolist()
                gain = sum(0.9**n * (t + 1) for n, t in enumerate(range(step + k, last)))
                assert batch.td_return[row, k] == pytest.approx(gain, rel=1e-5)
    assert sampled == {1, 2, 50}


def test_a_shipment_larger_than_the_replay_leaves_its_newest_part(make):
    replay = make(data__buffer_size=10)
    replay.add(counted(np.arange(35)))
    batch = replay.sample(500)
    assert set(batch.ids) == set(range(26, 35))  # 25 has lost the frame before it
    assert np.array_equal(batch.reward[:, 0], batch.ids)


def test_late_priorities_and_targets_for_overwritten_slots_are_dropped(make):
    replay = make(data__buffer_size=10)
    replay.add(counted([0] * 10))
    roots = replay.claim_oldest(4)
    replay.add(counted([0] * 10, episode=1))
    replay.update_priorities(roots.ids, np.full(4, 1e6))
    replay.write_targets(roots.ids, counted([0] * 4, start=50).targets, update=9)
    batch = replay.sample(300)
    assert (batch.weight == 1).all()
    assert batch.targets.value.max() == 109


def test_sampling_follows_the_priorities_and_weights_undo_it(make):
    replay = make()
    replay.add(counted([0] * 3))
    replay.update_priorities(np.arange(3), np.array([1.0, 3.0, np.nan]))
    replay.add(counted([0], start=3))  # takes the highest priority
    batch = replay.sample(20_000)
    shares = np.array([1, 3, 1, 3]) / 8
    assert np.bincount(batch.ids) / 20_000 == pytest.approx(shares, abs=0.01)
    assert batch.weight == pytest.approx(1 / (4 * shares[batch.ids]), rel=1e-4)


@pytest.mark.parametrize(("errors", "prioritised"), [([0, 0, 0, 0], True), ([9, 0, 1, 0], False)])
def test_sampling_is_uniform_without_errors_or_without_priorities(make, errors, prioritised):
    replay = make(priority__use_priority=prioritised)
    replay.add(counted([0] * 4))
    replay.update_priorities(np.arange(4), np.float32(errors))
    batch = replay.sample(20_000)
    assert np.bincount(batch.ids) / 20_000 == pytest.approx(0.25, abs=0.01)
    assert batch.weight == pytest.approx(1)


def test_recent_transitions_are_preferred_also_after_the_ring_has_wrapped(make):
    replay = make(priority__prefer_recent=True, priority__use_priority=False, data__buffer_size=8)
    for start in range(0, 12, 4):
        replay.add(counted([0] * 4, start=start))
    ids, counts = np.unique(replay.sample(40_000).ids, return_counts=True)
    assert ids[-1] == 11 and ids[0] > 0
    assert counts / 40_000 == pytest.approx((2 * np.arange(len(ids)) + 1) / len(ids) ** 2, abs=0.01)


def test_reanalysis_sweeps_oldest_first_and_no_two_claims_meet(make):
    replay = make()
    replay.add(counted([0] * 5))
    first, second = replay.claim_oldest(2), replay.claim_oldest(2)
    replay.add(counted([0], start=5), update=3)
    assert [*first.ids, *second.ids, *replay.claim_oldest(99).ids] == [0, 1, 2, 3, 4, 0, 1, 2, 3, 5]
    assert second.stacks["vector"].tolist() == [[[0, 2]], [[0, 3]]]
    replay.write_targets(second.ids, counted([0, 0], start=50).targets, update=7)
    assert window(replay, 1).targets.value[:4].tolist() == [101, 150, 151, 104]
    assert [window(replay, start, update=10).target_age for start in (1, 2, 5)] == [10, 3, 7]


def test_only_the_top_transitions_are_sampled(make):
    replay = make(data__top_transitions=6)
    for start in range(0, 20, 4):
        replay.add(counted([0] * 4, start=start))
    assert set(replay.sample(500).ids) == set(range(14, 20))


def test_mixed_targets_use_search_values_late_and_for_old_data(make):
    replay = make(
        train__value_target="mixed",
        train__start_use_mix_training_steps=50,
        train__mixed_value_threshold=4,
    )
    replay.add(counted([0] * 10))
    assert not replay.sample(100, update=49).use_search.any()
    batch = replay.sample(100, update=50)
    assert np.array_equal(batch.use_search, batch.ids < 6)


def test_sarsa_shortens_its_steps_with_age(make):
    replay = make(train__value_target="sarsa", rl__td_steps=3, rl__auto_td_steps=10)
    replay.add(counted([0] * 50))
    found = [window(replay, start).td_discount[0] for start in (41, 35, 25, 0)]
    assert found == pytest.approx([0.9**3, 0.9**2, 0.9, 0.9])


def test_statistics_do_not_depend_on_how_the_data_was_shipped():
    found = (
        Statistics.empty(2)
        .including(counted([0, 3]), 0.99)
        .including(counted([-4, 0, 0], start=2), 0.99)
    )
    assert found.mean.tolist() == [0, 2.5]
    assert found.variance == pytest.approx([0, 35 / 12])
    assert (found.typical_reward, found.largest_reward) == (pytest.approx(12.5**0.5), 4)


def test_episodes_come_out_whole_and_an_overwritten_one_begins_with_what_is_left():
    replay = Replay(for_replay(configure(data__buffer_size=7, data__num_envs=1)), DISCRETE)
    replay.add(counted([1, 2, 3], episode=0))
    replay.add(counted([10, 20], episode=1, stream=1))
    replay.add(counted([4, 5], episode=0, start=3, terminated=True))
    replay.add(counted([30], episode=1, start=2, stream=1))
    cut, whole = replay.episodes()
    assert (cut.reward.tolist(), cut.terminated) == ([3, 4, 5], True)
    assert cut.observation["vector"].tolist() == [[0, step] for step in (2, 3, 4, 5)]
    assert (whole.reward.tolist(), whole.terminated) == ([10, 20, 30], False)
    assert whole.observation["vector"].tolist() == [[1, step] for step in range(4)]


def test_returns_are_summed_for_each_environment_until_it_terminates():
    found = Statistics.empty(2)
    for shipment, largest in (
        (counted([-4, -4], stream=2), 6),
        (counted([-5], terminated=True), 6),
        (counted([-5]), 6),
        (counted([-4], stream=2, episode=1), 7),  # after a truncation
    ):
        found = found.including(shipment, 0.5)
        assert found.largest_return == largest
