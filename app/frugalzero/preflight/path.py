"""Which path a run takes: the fast one if it proves itself on this machine, or else the plain."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from frugalzero.errors import Refused, RunFailed
from frugalzero.preflight import sizes
from frugalzero.roles.setup import Setup
from frugalzero.runtime.trial import attempt
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import AUTO, Config


def choose_path(
    setup: Setup,
    given: Mapping[str, Any],
    say: Callable[[str], None],
    abandoned: Callable[[], bool] = lambda: False,
) -> Setup:
    config = setup.config

    def compare(config: Config) -> int:
        function = "frugalzero.runtime.comparison:compare"
        return int(attempt(function, config, setup.spec, abandoned=abandoned))

    # On a CPU, the roles compile and check float32 by themselves.
    fast = config.train.precision != "float32" or (config.train.compile and config.device != "cpu")
    if fast or config.mode == "check":
        if config.train.compile:
            say("Compiling the fast path and checking it. The first time, this takes minutes.")
        try:
            return replace(setup, pool_rows=sizes.pool_rows(setup, compare(config)))
        except RunFailed as fault:
            if abandoned():
                return setup
            say(f"The fast path failed its check ({fault}), so this run takes the plain one.")
            config = config.plain
    if config.device != "cpu":
        try:
            compare(config)
        except RunFailed as fault:
            if abandoned():
                return setup
            if given.get("device", AUTO) != AUTO:
                raise Refused(
                    f"device={config.device} cannot make an update ({fault}). Use device=cpu."
                ) from None
            say(f"The GPU cannot make an update ({fault}), so this run takes the CPU.")
            threads = resolve({**given, "device": "cpu"}, setup.spec).threads
            config = replace(config, device="cpu", threads=threads)
    setup = replace(setup, config=config)
    return replace(setup, pool_rows=sizes.pool_rows(setup, free=0))


def describe_path(setup: Setup, compiled: bool) -> str:
    parts = [setup.config.device, setup.config.train.precision, "compiled" if compiled else "eager"]
    if setup.spec.has("image"):
        parts.append("frames kept on the device" if setup.pool_rows else "frames streamed")
    return ", ".join(parts)
