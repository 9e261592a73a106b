"""Searches in a model that is a table."""

from dataclasses import replace

import numpy as np
from support import configure

from frugalzero.search.tree import Expansion, search

DEFAULTS = configure().mcts


def run(table, legal, gumbel, simulations, top, discount=0.997, waves=True, **changes):
    """Search a tabular model from state 0, once for each row of `legal`. Counts the calls."""
    following = np.array(table["next_state"])
    reward, value, logits = (np.float32(table[name]) for name in ("reward", "value", "logits"))
    states, calls = [0] * len(legal), []

    def expand(wave):
        before = np.array(states)[wave.parent]
        after = following[before, wave.action]
        states.extend(after)
        calls.append(len(after))
        return Expansion(reward[before, wave.action], value[after], logits[after])

    settings = replace(DEFAULTS, num_simulations=simulations, num_top_actions=top, waves=waves)
    settings = replace(settings, **changes)
    roots = np.where(legal, logits[0], -np.inf)
    values = np.full(len(legal), value[0])
    return search(expand, roots, values, np.float64(gumbel), settings, discount), calls


def random_table(rng, actions, states=6):
    return {
        "next_state": rng.integers(states, size=(states, actions)),
        "reward": rng.normal(size=(states, actions)),
        "value": 3 * rng.normal(size=states),
        "logits": rng.normal(size=(states, actions)),
    }
