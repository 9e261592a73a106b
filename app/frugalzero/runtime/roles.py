"""Builds the roles that need torch, in whichever process is to run them."""

from collections.abc import Callable
from typing import Any, Protocol

from frugalzero.roles.messages import Name, Result
from frugalzero.roles.replay_link import ReplayLink
from frugalzero.roles.setup import Setup


class Role(Protocol):
    def step(self, grant: Any) -> Result: ...

    def close(self) -> None: ...


def worker_names(setup: Setup) -> list[Name]:
    return [
        *(Name("data", number) for number in range(setup.config.actors.data_worker)),
        *(Name("reanalyze", number) for number in range(setup.reanalyzers)),
        Name("evaluator"),
    ]


def build(
    name: Name, setup: Setup, device: str, replay: ReplayLink, tick: Callable[[], None]
) -> Role:
    # Each process imports its own role alone.
    if name.kind == "trainer":
        from frugalzero.roles.trainer import Trainer

        return Trainer(setup, name.number, device, replay, tick)
    if name.kind == "data":
        from frugalzero.roles.data_worker import DataWorker

        return DataWorker(setup, name.number, device, tick)
    if name.kind == "reanalyze":
        from frugalzero.roles.reanalyzer import Reanalyzer

        return Reanalyzer(setup, device, replay)
    from frugalzero.roles.evaluator import Evaluator

    return Evaluator(setup.config, setup.spec, device, tick)
