import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import DISCRETE, configure, counted

from frugalzero.replay.buffer import Replay
from frugalzero.replay.pool import FramePool
from frugalzero.replay.records import Pooled, split
from frugalzero.settings.sections import for_replay

CONFIG = configure(data__buffer_size=24, data__num_envs=1, env__n_stack=2, rl__td_steps=2)


def pool_of(rows=48):
    return FramePool("trainer", DISCRETE, rows, "cpu")


@given(
    st.lists(st.tuples(st.integers(1, 12), st.booleans(), st.booleans()), min_size=1, max_size=25),
    st.sampled_from([26, 48]),
)
def test_a_pool_gives_the_streamed_frames_however_late_they_are_read(turns, rows):
    """The replay wraps while batches are on their way, and may outgrow the pool."""
    streaming, pooling, pool = (
        Replay(for_replay(CONFIG), DISCRETE),
        Replay(for_replay(CONFIG), DISCRETE),
        pool_of(rows),
    )
    expected, waiting, found = [], [], []
    for episode, (length, reads, restarts) in enumerate([*turns, (1, True, False)]):
        for replay in (streaming, pooling):
            replay.add(counted([0] * length, episode=episode))
        expected += [batch.frames for batch in split(streaming.sample(6), 3)]
        waiting += [batch.frames for batch in split(pooling.sample(6, 0, pool.reader), 3)]
        expected.append(streaming.claim_oldest(3).stacks)
        waiting.append(pooling.claim_oldest(3, pool.reader).stacks)
        if reads:
            found += [pool.gather(frames) for frames in waiting]
            waiting, pool = [], pool_of(rows) if restarts else pool
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours["vector"], theirs["vector"])


def test_each_frame_travels_once():
    replay, reader = Replay(for_replay(CONFIG), DISCRETE), pool_of().reader
    replay.add(counted([0] * 10))
    sent = [replay.sample(4, 0, reader).frames for _ in range(30)]
    assert all(isinstance(frames, Pooled) for frames in sent)
    steps = np.concatenate([frames.new["vector"][:, 1] for frames in sent])
    assert sorted(steps) == list(range(11))
