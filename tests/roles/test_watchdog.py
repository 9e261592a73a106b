from dataclasses import replace

import pytest
from support import configure

from frugalzero.roles.messages import Name
from frugalzero.roles.watchdog import Beat, Pulse, Watchdog

SETTINGS = replace(configure().watchdog, startup_timeout=100, timeout=10, max_restarts=2)
WORKER = Name("data", 1)


def verdict(beat_at, seconds=300):
    """The second at which a role with these heartbeats is found hung, and how."""
    watchdog = Watchdog(SETTINGS)
    watchdog.watch(WORKER)
    for second in range(1, seconds):
        if beat := beat_at(second):
            watchdog.hear(WORKER, beat)
        if hung := watchdog.hung(1):
            return second, hung[WORKER]
    return None


def beat(ticks=5, working=True, starting=False, slowest=0.1, computed=0.0):
    return Beat(ticks, working, starting, slowest, computed)


@pytest.mark.parametrize(
    ("beat_at", "expected"),
    [
        (lambda t: None, (101, "has sent no heartbeat for 100 s")),
        (lambda t: t < 20 and beat(t), (29, "has sent no heartbeat for 10 s")),
        (lambda t: beat(), (17, "has made no progress for 15 s")),
        (lambda t: beat(computed=t / 1000), (17, "has made no progress for 15 s")),
        (lambda t: beat(starting=True), (102, "has made no progress for 100 s")),
        (lambda t: beat(slowest=12), (50, "has made no progress for 48 s")),
    ],
    ids=["never starts", "frozen", "stuck", "idling", "stuck at start", "slow, then stuck"],
)
def test_a_hang_is_found_after_its_allowance(beat_at, expected):
    assert verdict(beat_at) == expected


@pytest.mark.parametrize(
    "beat_at",
    [
        lambda t: beat(working=False),
        lambda t: beat(computed=t / 2),
        lambda t: beat(ticks=t),
        lambda t: beat(ticks=t // 40, slowest=40),
    ],
    ids=["waiting for a grant", "a big batch or a compile", "a long evaluation", "slow steps"],
)
def test_slow_but_live_work_is_left_alone(beat_at):
    assert verdict(beat_at) is None


def test_a_machine_that_slept_has_no_hung_roles():
    watchdog = Watchdog(SETTINGS)
    watchdog.watch(WORKER)
    watchdog.hear(WORKER, beat())
    assert not watchdog.hung(3600)


def test_restarts_are_bounded_for_each_worker():
    watchdog = Watchdog(SETTINGS)
    assert [watchdog.may_restart(WORKER) for _ in range(3)] == [True, True, False]
    assert watchdog.may_restart(Name("data", 2))


def test_start_up_ends_with_the_first_work_and_a_spinning_environment_earns_nothing():
    pulse = Pulse(trusted=False)
    pulse.rest(warmed=False)
    pulse.work()
    assert pulse.beat().starting
    pulse.rest()
    assert (pulse.beat().starting, pulse.beat().working, pulse.beat().computed) == (False, False, 0)
