"""No number that a user can type ends in an allocator's traceback, a hang or a crash."""

import re
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CONTINUOUS, DISCRETE, PIXELS, train

from frugalzero.errors import Refused
from frugalzero.host import hardware
from frugalzero.preflight import sizes
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import KEYS
from frugalzero.settings.values import base_type


def numbers_in(key):
    kind = base_type(key)
    return [member for member in get_args(kind) or [kind] if member in (int, float)]


NUMERIC = {name: key for name, key in KEYS.items() if numbers_in(key)}
LIMITED = sorted(name for name, key in NUMERIC.items() if key.at_most is not None)
# They ask for a long run, which starts as any other does.
BUDGETS = ("data.total_transitions", "train.training_steps", "train.offline_training_steps")
UNLIMITED = sorted(NUMERIC.keys() - {*LIMITED, *BUDGETS})


def typed(name, number):
    count = len(numbers_in(KEYS[name]))
    return f"{number}" if count == 1 else f"[{', '.join([f'{number}'] * count)}]"


@given(st.floats(1.001, 1e200))
def test_beyond_its_limit_every_key_is_refused_by_name(factor):
    for name in LIMITED:
        number = round(KEYS[name].at_most * factor) + 1
        with pytest.raises(Refused, match=f"{re.escape(name)}=.*at most"):
            read_settings(None, [f"{name}={typed(name, number)}"])


@pytest.mark.parametrize("name", UNLIMITED)
def test_a_key_without_a_limit_runs_at_any_size_or_is_refused_by_name(tmp_path, name):
    huge = 10**18 if numbers_in(KEYS[name]) == [int] else 1e300
    values = {"data.total_transitions": 24, "train.eval_interval": 3, "env.game": "Pendulum-v1"}
    try:
        assert train(tmp_path, **values | {name: huge})["status"] == "finished"
    except Refused as refusal:
        assert name in str(refusal)


@pytest.mark.parametrize(
    "override",
    [
        *("train.batch_size=1e9", "mcts.num_simulations=1e7", "model.hidden_shape=1e9"),
        *("rl.unroll_steps=1e6", "data.num_envs=1e7", "actors.data_worker=1e6", "threads=1e6"),
    ],
)
def test_absurd_sizes_are_beyond_the_limits(override):
    with pytest.raises(Refused, match=override):
        read_settings(None, [override])


@pytest.mark.parametrize(
    ("values", "spec"),
    [
        ({"data.total_transitions": 10**18, "data.buffer_size": 10**18}, DISCRETE),
        ({"train.batch_size": 10**6, "rl.unroll_steps": 1000}, DISCRETE),
        ({"model.hidden_shape": 65_536, "model.dyn_shape": 65_536}, DISCRETE),
        ({"model.num_channels": 8192, "agent_name": "atari_agent"}, PIXELS),
        ({"model.lstm_hidden_size": 65_536, "model.value_prefix": True}, PIXELS),
        ({"mcts.eval_factor": 10_000, "mcts.num_simulations": 100_000}, CONTINUOUS),
        ({"data.num_envs": 16_384, "data.env_processes": True}, DISCRETE),
        ({"model.value_support.scale": 1e-9, "agent_name": "atari_agent"}, PIXELS),
    ],
)
def test_sizes_that_multiply_beyond_the_machine_are_refused_by_name(monkeypatch, values, spec):
    monkeypatch.setattr(hardware, "memory", lambda: 16 * 10**9)
    named = "data.buffer_size" if "data.buffer_size" in values else next(iter(values))
    with pytest.raises(Refused, match=named):
        sizes.check_memory(resolve(values | {"device": "cpu"}, spec), spec)
