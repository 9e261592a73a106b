"""For each line of input, a shape and a tabular model, prints jitted mctx's searches a second."""

import functools
import json
import sys
import time

import jax
import jax.numpy as jnp
import mctx


@functools.cache
def searcher(line: str):
    job = json.loads(line)
    following, reward, value, logits = (jnp.array(table) for table in job["model"])

    def expand(_, __, action, state):
        after = following[state, action]
        discount = jnp.full(after.shape, job["discount"])
        found = mctx.RecurrentFnOutput(
            reward=reward[state, action],
            discount=discount,
            prior_logits=logits[after],
            value=value[after],
        )
        return found, after

    @jax.jit
    def search(key, states):
        root = mctx.RootFnOutput(prior_logits=logits[states], value=value[states], embedding=states)
        found = mctx.gumbel_muzero_policy(
            None,
            key,
            root,
            expand,
            job["simulations"],
            max_num_considered_actions=job["candidates"],
        )
        return found.action, found.action_weights, found.search_tree.node_values[:, 0]

    inputs = jax.random.key(0), jnp.array(job["states"])
    jax.block_until_ready(search(*inputs))
    return lambda: jax.block_until_ready(search(*inputs)), len(job["states"])


for line in sys.stdin:
    run, roots = searcher(line)
    calls, began = 0, time.perf_counter()
    while time.perf_counter() - began < 0.4:
        run()
        calls += 1
    print(roots * calls / (time.perf_counter() - began), flush=True)
