import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import configure

from frugalzero.roles.pacing import Pacing


@st.composite
def pacings(draw):
    logged = draw(st.sampled_from([0, 0, 2, 300]))
    total = draw(st.integers(0 if logged else 2, 400))
    config = configure(
        data__total_transitions=total,
        data__logged_transitions=logged,
        train__start_transitions=draw(st.integers(1, logged + total - 1)),
        train__training_steps=draw(st.integers(0, 500)),
        train__offline_training_steps=draw(st.integers(0, 30)),
        train__self_play_update_interval=draw(st.sampled_from([1, 2, 7, 50, 10**9])),
        train__eval_interval=draw(st.sampled_from([1, 13, 10**9])),
        train__mini_batch_size=draw(st.sampled_from([1, 8, 256])),
        data__num_envs=draw(st.integers(1, 9)),
        data__trajectory_size=draw(st.integers(1, 30)),
        data__sync=draw(st.booleans()),
        actors__data_worker=draw(st.integers(1, 5)),
        reanalyze__max_age=draw(st.sampled_from([None, 20, 10**6])),
        reanalyze__searches_per_update=draw(st.sampled_from([None, None, 0.0, 0.3, 9.0])),
    )
    return Pacing(config, draw(st.integers(1, 20)), draw(st.integers(1, 3)))


@settings(max_examples=150)
@given(pacings(), st.integers(), st.sampled_from(["data", "reanalyze", "trainer", "evaluator"]))
def test_no_settings_deadlock_and_the_bounds_hold_whoever_is_slow(pacing, seed, slow):
    config, done, rng = pacing.config, pacing.done, random.Random(seed)
    total = config.data.total_transitions
    warm_up = config.train.start_transitions - config.data.logged_transitions
    roles = [("data", n) for n in range(pacing.workers)] + [("trainer", 0), ("evaluator", 0)]
    roles += [("reanalyze", n) for n in range(pacing.reanalyzers)]
    working, snapshots = {}, 0
    while not pacing.finished:
        pacing.open_round()
        for kind, number in (role for role in roles if role not in working):
            asks = {"data": pacing.grant_data, "reanalyze": pacing.grant_searches}
            if kind in asks:
                amount = asks[kind](number)
            else:
                amount = pacing.grant_updates(snapshots) if kind == "trainer" else snapshots
            if amount:
                working[kind, number] = amount
        assert working, "deadlock"
        (role,) = rng.choices(list(working), [0.01 if k == slow else 1 for k, _ in working])
        (kind, number), amount = role, working.pop(role)
        if kind == "trainer":
            pacing.trained(amount)
            snapshots += done.updates % config.train.eval_interval == 0
        elif kind == "evaluator":
            snapshots -= 1
        elif rng.random() < 0.05:  # the worker is restarted
            (pacing.collecting if kind == "data" else pacing.searching).pop(number)
        else:
            (pacing.collected if kind == "data" else pacing.searched)(number)
            assert kind != "data" or amount <= config.data.num_envs * config.data.trajectory_size

        assert snapshots <= 2
        assert done.searches <= done.earned
        assert (
            done.earned - done.searches <= pacing.slack + pacing.chunk * pacing.search_rate + 1e-6
        )
        if done.transitions < total:
            pace = config.online_updates / (total - warm_up)
            assert done.updates <= pace * max(0, done.transitions - warm_up) + 1e-9
            step = pacing.workers * (pacing.shipment if config.data.sync else config.data.num_envs)
            lead = max(config.train.self_play_update_interval, pace * step)
            ahead = pace * (done.transitions - warm_up) - done.updates
            assert ahead <= 1 + lead + 1e-9 or done.transitions == 0
    assert (done.transitions, done.updates) == (total, config.total_updates)


@pytest.mark.parametrize("interval", [1, 60])
def test_a_stuck_worker_does_not_hold_up_the_others(interval):
    config = configure(
        actors__data_worker=2,
        data__total_transitions=5000,
        train__self_play_update_interval=interval,
        reanalyze__max_age=None,
    )
    pacing = Pacing(config, 20, 0)
    stuck = pacing.grant_data(0)
    while (updates := pacing.grant_updates(0)) or pacing.grant_data(1):
        pacing.trained(updates) if updates else pacing.collected(1)
    assert pacing.done.transitions == 5000 - stuck


def test_reanalysis_earns_a_sweep_in_max_age_but_no_more_than_the_authors_search():
    pacing = Pacing(configure(reanalyze__max_age=200, data__total_transitions=10**6), 1, 1)
    pacing.done.transitions = 5000
    assert pacing.search_rate == 25
    pacing.done.transitions = 500_000
    assert pacing.search_rate == 8 * 4
