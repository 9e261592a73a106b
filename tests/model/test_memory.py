import numpy as np
import pytest
from support import DISCRETE

from frugalzero.model import memory

SPEC = memory.with_memory(DISCRETE)


def remembered(observations, actions=None, rewards=None):
    """As [rows, channels]: the present, and then each stage."""
    seen = memory.begun({"vector": np.float32(observations[:1])}, SPEC)
    for step, each in enumerate(observations[1:]):
        taken = (
            np.array([actions[step] if actions else 0]),
            np.array([rewards[step] if rewards else 0]),
        )
        seen = memory.advanced(seen["vector"], *taken, {"vector": np.float32([each])}, SPEC)
    state = seen["vector"].reshape(memory.ROWS, -1)
    return np.concatenate([state[:1], state[:1] - state[1:]])


def test_the_last_five_steps_are_kept_exactly():
    state = remembered([[n, -n] for n in range(9)], [n % 3 for n in range(8)], list(range(10, 18)))
    for lag in range(6):
        due = [8 - lag, lag - 8, *np.eye(3)[(7 - lag) % 3], 17 - lag]
        assert state[lag] == pytest.approx(due, abs=1e-5)


@pytest.mark.parametrize("delay", [7, 20, 300])
def test_a_cue_leaves_a_trace_in_its_own_channel(delay):
    state = remembered([[0, 0], [1, 0]] + [[0, 0]] * delay)
    assert state[:, 0].max() > 1e-3 and not state[:, 1].any()
