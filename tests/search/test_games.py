"""Values change their sign with the mover: in the replay, and in the tree."""

import numpy as np
import pytest
from support import DISCRETE, configure, counted

from frugalzero.replay.buffer import Replay
from frugalzero.search.tree import Expansion, search
from frugalzero.settings.sections import for_replay


def test_a_td_target_is_the_movers_even_where_a_player_moves_twice():
    replay = Replay(for_replay(configure(rl__discount=1.0, rl__td_steps=3)), DISCRETE)
    replay.add(counted([1, 10, 100, 0, 0])._replace(turned=np.array([1, 0, 0, 1, 1], bool)))
    batch = replay.sample(100)
    first = batch.ids.tolist().index(0)
    assert batch.td_return[first, :3].tolist() == [-109, 110, 100]
    assert batch.td_discount[first, :3].tolist() == [-1, -1, 1]


@pytest.mark.parametrize("algorithm", ["gumbel", "puct"])
@pytest.mark.parametrize(("side", "best"), [(1, 0), (-1, 1)])
def test_the_search_expects_an_opponents_best_reply(algorithm, side, best):
    """Action 0 leads to a choice between 1 and -1, and action 1 to 0.3 either way."""
    paths = {0: ()}

    def expand(wave):
        new = [(*paths[parent], action) for parent, action in zip(*wave[1:3], strict=True)]
        paths.update(enumerate(new, wave.start))
        pay = {(0, 0): 1, (0, 1): -1, (1, 0): 0.3, (1, 1): 0.3}
        reward = np.float32([pay.get(path, 0) for path in new])
        return Expansion(reward, 0 * reward, None, np.full(len(new), side))

    mcts = configure(mcts__algorithm=algorithm, mcts__num_simulations=64).mcts
    zeros = np.zeros((1, 2), np.float32)
    assert search(expand, zeros, zeros[:, 0], zeros.astype(float), mcts, 1.0).action == best
