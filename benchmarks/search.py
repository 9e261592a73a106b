"""Searches a second: the tree beside mctx's, beside its own model calls, and with waves off."""

import json
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import torch
from numba import njit

from benchmarks import peers
from benchmarks.timing import Figure, in_turns, per_second, rates
from benchmarks.workloads import WALKER
from frugalzero.model.network import Network
from frugalzero.replay.synthetic import observations
from frugalzero.search.planner import make_planner
from frugalzero.search.tree import Expansion, Wave, gumbel_noise, search
from frugalzero.settings.resolve import resolve
from frugalzero.spec import Array

# Roots, actions, simulations, candidates.
SHAPES = ((4, 16, 32, 16), (256, 16, 32, 16), (256, 18, 16, 8), (256, 4, 16, 4))
STATES, DISCOUNT = 64, 0.997
PAPER = {"agent_name": "dmc_state_agent", "device": "cpu"}


@njit(cache=True)
def _look_up(states, start, parent, action, following, reward, value, logits):
    """The tabular model, compiled as mctx's is."""
    count = len(parent)
    rewards, values = np.empty(count, np.float32), np.empty(count, np.float32)
    priors = np.empty((count, logits.shape[1]), np.float32)
    for edge in range(count):
        before = states[parent[edge]]
        states[start + edge] = after = following[before, action[edge]]
        rewards[edge], values[edge] = reward[before, action[edge]], value[after]
        for each in range(logits.shape[1]):
            priors[edge, each] = logits[after, each]
    return rewards, values, priors


def _tabular(model: list[Array], roots: Array, simulations: int, top: int) -> Callable[[], float]:
    settings = replace(
        resolve(PAPER, WALKER).mcts, num_simulations=simulations, num_top_actions=top
    )
    states, rng = np.resize(roots, len(roots) * (simulations + 1)), np.random.default_rng(0)

    def expand(wave: Wave) -> Expansion:
        return Expansion(*_look_up(states, wave.start, wave.parent, wave.action, *model))

    def run() -> None:
        logits = model[3][roots]
        search(expand, logits, model[2][roots], gumbel_noise(rng, logits.shape), settings, DISCOUNT)

    return lambda: len(roots) * per_second(run)


def beside_mctx() -> Iterator[Figure]:
    command = [peers.python_with("mctx", ["mctx==0.0.71"]), peers.FOLDER / "mctx_search.py"]
    rng, ratios = np.random.default_rng(0), []
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        for count, actions, simulations, candidates in SHAPES:
            wide = (STATES, actions)
            tables = [rng.standard_normal(shape, np.float32) for shape in (wide, STATES, wide)]
            model, roots = (
                [rng.integers(STATES, size=wide), *tables],
                rng.integers(STATES, size=count),
            )
            job = {"model": [table.tolist() for table in model], "states": roots.tolist()}
            job |= {"simulations": simulations, "candidates": candidates, "discount": DISCOUNT}

            def ask(job: dict = job) -> float:
                print(json.dumps(job), file=peer.stdin, flush=True)
                return float(peer.stdout.readline())

            ours, theirs = in_turns(_tabular(model, roots, simulations, candidates), ask)
            ratios.append(ours / theirs)
            name = f"search_vs_mctx_{count}_{actions}_{simulations}_{candidates}"
            yield Figure(name, ratios[-1], ">= 1", f"{ours:,.0f} and {theirs:,.0f} searches/s")
    yield Figure("search_vs_mctx", geometric_mean(ratios), ">= 3", "geometric mean of the shapes")


def _planning(roots: int, waves: bool = True) -> tuple[Network, Callable[[], object]]:
    config = resolve(PAPER | {"mcts.waves": waves, "model.init_zero": False}, WALKER)
    planner, rng = make_planner(config, WALKER, "cpu"), np.random.default_rng(0)
    stacks = observations(WALKER, (roots, 1), rng)
    return planner.network, lambda: planner.plan(stacks, None, rng, explore=True)


def beside_the_model() -> Iterator[Figure]:
    network, plan = _planning(256)
    calls = []
    parts = [network.representation, network.action_embedding, network.dynamics, network.value]
    hooks = [
        part.register_forward_pre_hook(lambda module, inputs: calls.append((module, inputs)))
        for part in (*parts, network.policy, network.reward.body, network.reward.top)
    ]
    plan()
    for hook in hooks:
        hook.remove()

    @torch.inference_mode()
    def bare() -> None:
        for module, inputs in calls:
            module(*inputs)

    whole, model = rates(plan, bare)
    detail = f"{1000 / whole:.0f} and {1000 / model:.0f} ms"
    yield Figure("search_over_model", model / whole, "<= 1.2", detail)
    yield Figure("searches_per_second", 256 * whole, "", "paper-size state network, 256 roots")
    for roots, name, target in ((4, "", ">= 4"), (1, "_1", ""), (64, "_64", "")):
        waves, serial = rates(_planning(roots)[1], _planning(roots, waves=False)[1])
        detail = f"{roots * waves:,.0f} and {roots * serial:,.0f} searches/s, {roots} at a time"
        yield Figure(f"waves_vs_serial{name}", waves / serial, target, detail)
