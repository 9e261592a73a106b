"""Builds the roles that need torch, in whichever process is to run them."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from frugalzero.roles.messages import Name, Result
from frugalzero.roles.replay_link import ReplayLink
from frugalzero.roles.setup import Setup, pooled_spec

if TYPE_CHECKING:
    from frugalzero.replay.pool import FramePool


class Role(Protocol):
    def step(self, grant: Any) -> Result: ...

    def close(self) -> None: ...


def worker_names(setup: Setup) -> list[Name]:
    config = setup.config
    return [
        *(Name("data", n) for n in range(0 if config.offline else config.actors.data_worker)),
        *(Name("reanalyze", number) for number in range(setup.reanalyzers)),
        *([Name("evaluator")] if config.evaluates else []),
    ]


class Builder:
    """Roles that one process builds share one pool of frames."""

    def __init__(self, label: str, setup: Setup, device: str, replay: ReplayLink) -> None:
        self.label, self.setup, self.device, self.replay = label, setup, device, replay

    @cached_property
    def _pool(self) -> "FramePool":
        from frugalzero.replay.pool import FramePool

        spec = pooled_spec(self.setup.config, self.setup.spec)
        return FramePool(self.label, spec, self.setup.pool_rows, self.device)

    def build(self, name: Name, tick: Callable[[], None]) -> Role:
        setup, device = self.setup, self.device
        # Each process imports its own role alone.
        if setup.rig and name.kind in ("data", "evaluator"):
            from frugalzero.runtime.rig import RigRole

            return RigRole(setup, tick)
        if name.kind == "trainer":
            from frugalzero.roles.trainer import Trainer

            return Trainer(setup, name.number, device, self.replay, self._pool, tick)
        if name.kind == "data":
            from frugalzero.roles.data_worker import DataWorker

            return DataWorker(setup, name.number, device, tick)
        if name.kind == "reanalyze":
            from frugalzero.roles.reanalyzer import Reanalyzer

            return Reanalyzer(setup, device, self.replay, self._pool)
        from frugalzero.roles.evaluator import Evaluator

        return Evaluator(setup.config, setup.spec, device, tick)
