"""Prints tests/data/puct_cases.jsonl: what mctx's MuZero search finds in random tabular models."""

import json

import jax
import jax.numpy as jnp
import mctx
import numpy as np

STATES, DISCOUNT = 6, 0.997


def case(seed: int, actions: int, simulations: int, c_init: float, c_base: float) -> dict:
    rng = np.random.default_rng(seed)
    table = {
        "next_state": rng.integers(STATES, size=(STATES, actions)),
        "reward": rng.normal(size=(STATES, actions)).round(3),
        "value": rng.normal(size=STATES).round(3),
        "logits": rng.normal(size=(STATES, actions)).round(3),
    }
    legal = np.arange(actions) != seed % (2 * actions)
    following, reward, value, logits = map(jnp.array, table.values())

    def expand(_, __, action, state):
        after = following[state, action]
        found = mctx.RecurrentFnOutput(
            reward=reward[state, action],
            discount=jnp.full(after.shape, DISCOUNT),
            prior_logits=logits[after],
            value=value[after],
        )
        return found, after

    found = mctx.muzero_policy(
        None,
        jax.random.key(0),
        mctx.RootFnOutput(prior_logits=logits[:1], value=value[:1], embedding=jnp.zeros(1, int)),
        expand,
        simulations,
        invalid_actions=jnp.array(~legal[None]),
        dirichlet_fraction=0.0,
        pb_c_init=c_init,
        pb_c_base=c_base,
    ).search_tree.summary()
    return {name: array.tolist() for name, array in table.items()} | {
        "legal": legal.tolist(),
        "mcts": {"num_simulations": simulations, "c_init": c_init, "c_base": c_base},
        "visits": found.visit_counts[0].astype(int).tolist(),
        "search_value": float(found.value[0]),
    }


for seed in range(24):
    constants = (1.25, 19652.0) if seed % 2 else (4.0, 10.0)
    print(json.dumps(case(seed, (2, 4, 9)[seed % 3], (8, 50, 50, 120)[seed % 4], *constants)))
