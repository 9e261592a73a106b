"""The learning checks rest on the scores that the toy tasks state."""

import itertools

import numpy as np
import pytest
import toy_envs


def mean_score(env, policy, episodes):
    total = 0.0
    for seed in range(episodes):
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            total, over = total + reward, terminated or truncated
    return total / episodes


def test_one_frame_of_pixel_catch_cannot_tell_the_only_winning_moves():
    env, rng, winners = toy_envs.pixel_catch(), np.random.default_rng(0), {}
    for seed, moves in itertools.product(range(40), itertools.product(range(3), repeat=2)):
        env.reset(seed=seed)
        for action in rng.integers(3, size=5):
            frame = env.step(action)[0]
        env.step(moves[0])
        if env.step(moves[1])[1:3] == (1, True):
            winners.setdefault(frame.tobytes(), set()).add(moves)
    assert list(winners.values()) == [{(0, 0), (2, 2)}] * 4


def test_reach_has_the_stated_scores():
    env, rng = toy_envs.reach(scale=1000), np.random.default_rng(0)
    best = mean_score(env, lambda seen: np.clip((seen[2:] - seen[:2]) / 0.2, -1, 1), 50)
    random = mean_score(env, lambda _: rng.uniform(-1, 1, 2), 300)
    assert (best, random) == (pytest.approx(24_000, abs=100), pytest.approx(5100, abs=600))


def test_pixel_reach_has_the_stated_scores():
    env, rng = toy_envs.pixel_reach(), np.random.default_rng(0)
    toy = env.unwrapped
    best = mean_score(env, lambda _: np.clip((toy.goal - toy.point) / 0.2, -1, 1), 50)
    random = mean_score(env, lambda _: rng.uniform(-1, 1, 2), 200)
    assert 24.25 <= best <= 24.56
    assert random == pytest.approx(6.4, abs=0.7)


def test_two_parts_needs_both():
    def bar(seen):
        return seen["bar"][8, 4::4, 0].argmax()

    env = toy_envs.two_parts()
    assert mean_score(env, lambda seen: (bar(seen) + seen["shift"].argmax()) % 3, 5) == 8
    assert mean_score(env, bar, 100) == pytest.approx(8 / 3, abs=0.4)


def test_masked_raises_on_an_illegal_action():
    env = toy_envs.masked()
    assert mean_score(env, lambda state: (state + 1) % 6, 5) == 8
    with pytest.raises(ValueError, match="Illegal"):
        mean_score(env, lambda state: (state + 3) % 6, 1)
