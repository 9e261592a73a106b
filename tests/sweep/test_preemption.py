import signal

import pytest

from frugalzero.sweep import preemption


@pytest.mark.parametrize("name", [None, "USR1"])
def test_submitits_warning_stops_the_job_before_it_is_requeued(monkeypatch, name):
    if name:
        monkeypatch.setenv("SUBMITIT_PREEMPT_SIGNAL", name)
    number, events = signal.Signals[f"SIG{name or 'USR2'}"], []
    before = signal.signal(number, lambda *_: events.append("requeued"))
    try:
        with pytest.raises(SystemExit), preemption.requeuing():
            try:
                signal.raise_signal(number)
            finally:
                events.append("stopped")
    finally:
        signal.signal(number, before)
    assert events == ["stopped", "requeued"]
