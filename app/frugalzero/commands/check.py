"""`mode=check`: the path that an experiment would take here, its pace, memory and duration."""

import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from frugalzero.errors import Refused, RunFailed
from frugalzero.host import hardware
from frugalzero.loggers.terminal import say
from frugalzero.preflight import sizes
from frugalzero.preflight.decision import decide
from frugalzero.preflight.parts import try_out
from frugalzero.preflight.path import choose_path, describe_path
from frugalzero.roles.pacing import Pacing
from frugalzero.roles.setup import Setup
from frugalzero.runtime.timing import Costs
from frugalzero.runtime.trial import attempt
from frugalzero.settings import recipes
from frugalzero.settings.given import Given


def check_job(given: Given) -> None:
    if run := given.values.get("resume"):
        raise Refused(f"mode=check resumes nothing. To check a run: exp_config={run}/config.yaml")
    with ExitStack() as cleanup:
        config, values, found, *_ = decide(given, None, cleanup, say)
    spec = found.codec.spec
    sizes.check_memory(config, spec)
    try_out(config, spec)
    machine = hardware.describe(config.device)
    shapes = ", ".join(f"{part.kind} {list(part.shape)}" for part in spec.parts)
    _line("Experiment", f"{config.agent_name} on {config.env.game} ({shapes})")
    _line("Recipe", recipes.described(config, spec))
    _line("Machine", "{processor}, {cores} cores, {memory_gb} GB, {platform}".format(**machine))
    if machine["gpus"]:
        _line("GPUs", ", ".join(machine["gpus"]))
    _line("Versions", ", ".join(map(" ".join, hardware.versions().items())))

    setup = Setup(config, spec, "", Path(), time.time(), sizes.reanalyzers(config))
    setup = choose_path(setup, values, lambda text: _line("Check", text))
    if setup.config == config:
        _line("Check", "One update and one search agree with the plain path's.")
    try:
        costs = attempt("frugalzero.runtime.timing:measure", setup.config, setup)
    except RunFailed as fault:
        raise RunFailed(f"The timing failed: {fault}.") from None
    _line("Path", describe_path(setup, costs.compiled))
    for notice in costs.notices:
        _line("Notice", notice)
    collection = f", {_rate(costs.transition)} transitions a second" if costs.transition else ""
    _line(
        "Pace",
        f"{_rate(costs.update)} updates a second, {_rate(costs.search)} searches a second in "
        f"reanalysis{collection}; each role alone",
    )
    _line("Memory", _memory(setup, costs))
    _line(
        "Duration",
        f"about {timedelta(seconds=round(expected_seconds(setup, costs)))} for "
        f"{config.data.total_transitions:,} transitions and {config.total_updates:,} updates, "
        "without evaluations",
    )


def expected_seconds(setup: Setup, costs: Costs) -> float:
    """Roles that take turns add up. Side by side, the slowest or the cores set the pace."""
    config = setup.config
    pacing = Pacing(config, setup.chunk, setup.reanalyzers)

    def searches_an_update(share: float) -> float:
        earning = pacing.warm_up + share * (config.earning_transitions - pacing.warm_up)
        pacing.done.transitions = max(0, round(earning) - pacing.logged)
        return pacing.search_rate

    searches = pacing.online * fmean(searches_an_update(tenth / 10 + 0.05) for tenth in range(10))
    searches += (pacing.total - pacing.online) * searches_an_update(1)
    training, reanalysis = pacing.total * costs.update, searches * costs.search
    collection = pacing.budget * costs.transition
    if config.ray.single_process or config.device != "cpu":  # on a GPU, processes take turns too
        return training + (reanalysis + collection) / config.ddp.ranks
    all_work = training * config.ddp.ranks + reanalysis + collection
    return max(
        training,
        reanalysis / max(1, setup.reanalyzers),
        collection / config.actors.data_worker,
        0 if config.ray.address else all_work / hardware.cores(),
    )


def _memory(setup: Setup, costs: Costs) -> str:
    config, pools = setup.config, sizes.pooled_bytes(setup)
    replay = sizes.replay_bytes(config, setup.spec)
    host = replay + costs.host_memory + (sizes.processes(config) - 1) * sizes.BYTES_IN_A_PROCESS
    if config.device == "cpu":
        return f"about {(host + pools) / 1e9:.1f} GB, of which the replay is {replay / 1e9:.1f}"
    return (
        f"about {host / 1e9:.1f} GB, of which the replay is {replay / 1e9:.1f}; on the GPU "
        f"{costs.device_memory / 1e9:.1f} GB and {pools / 1e9:.1f} GB of frames"
    )


def _rate(seconds: float) -> str:
    return f"{1 / seconds:,.0f}" if seconds < 0.01 else f"{1 / seconds:.3g}"


def _line(label: str, text: str) -> None:
    say(f"{label:<11} {text}")
