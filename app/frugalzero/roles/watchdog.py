"""Tells a hang from slow work, by each role's heartbeat and progress."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from frugalzero.roles.messages import Name
from frugalzero.settings.schema import WatchdogSettings

_LONGEST_GLANCE = 3.0  # seconds; a longer gap means that the watchdog itself was not running
_PATIENCE = 1.5  # a stall waits longer than silence, so the cause is named before its victims
_MARGIN = 4.0  # over a role's slowest step so far


class Beat(NamedTuple):
    ticks: int
    working: bool  # waiting for a grant is not a hang
    starting: bool
    slowest: float  # seconds between two ticks
    computed: float  # CPU seconds of a role that runs only our code, which always ends; else 0


class Pulse:
    """A role's side. Its first piece of work, with imports and compiling, is its start-up."""

    def __init__(self, trusted: bool) -> None:
        self._trusted = trusted
        self._ticks = self._finished = 0
        self._working, self._slowest, self._last = True, 0.0, time.monotonic()

    def tick(self) -> None:
        now = time.monotonic()
        if self._ticks > 1:  # the first gaps hold the imports
            self._slowest = max(self._slowest, now - self._last)
        self._ticks, self._last = self._ticks + 1, now

    def work(self) -> None:
        self._working, self._last = True, time.monotonic()

    def rest(self, warmed: bool = True) -> None:
        self.tick()
        self._working, self._finished = False, self._finished + warmed

    def beat(self) -> Beat:
        computed = time.process_time() if self._trusted else 0.0
        return Beat(self._ticks, self._working, not self._finished, self._slowest, computed)


@dataclass
class _Watched:
    heard: float
    moved: float
    beat: Beat | None = None


class Watchdog:
    def __init__(self, settings: WatchdogSettings) -> None:
        self.settings = settings
        self._clock = 0.0
        self._watched: dict[Name, _Watched] = {}
        self._restarts: dict[Name, int] = {}

    def watch(self, name: Name) -> None:
        self._watched[name] = _Watched(self._clock, self._clock)

    def forget(self, name: Name) -> None:
        self._watched.pop(name, None)

    def hear(self, name: Name, beat: Beat) -> None:
        if (role := self._watched.get(name)) is None:
            return
        last, role.beat, role.heard = role.beat, beat, self._clock
        # The heartbeat itself takes a little CPU time, which is not work.
        if not (last and last.working and beat.working and last.ticks == beat.ticks) or (
            beat.computed - last.computed > 0.05
        ):
            role.moved = self._clock

    def hung(self, elapsed: float) -> dict[Name, str]:
        """Let time pass, and say who hangs and how. The silent come first."""
        self._clock += min(elapsed, _LONGEST_GLANCE)
        silent, stalled = {}, {}
        for name, role in self._watched.items():
            silence = self.settings.timeout if role.beat else self.settings.startup_timeout
            stall = self.settings.startup_timeout
            if role.beat and not role.beat.starting:
                stall = max(_PATIENCE * self.settings.timeout, _MARGIN * role.beat.slowest)
            if self._clock - role.heard > silence:
                silent[name] = f"has sent no heartbeat for {silence:.0f} s"
            elif role.heard - role.moved > stall:
                stalled[name] = f"has made no progress for {stall:.0f} s"
        return silent or stalled

    def may_restart(self, name: Name) -> bool:
        self._restarts[name] = self._restarts.get(name, 0) + 1
        return self._restarts[name] <= self.settings.max_restarts
