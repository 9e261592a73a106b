import os
import pty
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

from frugalzero.loggers.console import Console
from frugalzero.loggers.progress import Progress
from frugalzero.settings.resolve import resolve
from frugalzero.spec import Part, Spec


@pytest.fixture
def config():
    values = {"device": "cpu", "data.total_transitions": 10_000, "train.training_steps": 5000}
    return resolve(values, Spec((Part("vector", "vector", (4,)),), True, 2))


def at(seconds, transitions, updates, score=None):
    return Progress(transitions, transitions, updates, seconds, score, score)


def test_a_pipe_gets_a_plain_line_every_few_seconds_and_the_last(config, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with Console(config) as console:
        for tick in range(121):
            console.update(at(tick / 10, 2 * tick, tick))
    out = capsys.readouterr().out
    assert [line.split()[1] for line in out.splitlines()] == [
        f"{count}/10,000" for count in (0, 100, 200, 240)
    ]
    assert "\x1b" not in out


def test_a_resumed_run_counts_only_its_own_work_towards_the_rate(config, capsys):
    with Console(config) as console:
        console.update(at(1000, 8000, 4000))
        console.update(at(1010, 8200, 4100, score=21.5))
    assert capsys.readouterr().out.splitlines()[-1] == (
        "transitions 8,200/10,000 | updates 4,100/5,000 | score 21.5 (best 21.5) | "
        "10.0 updates/s | 0:16:50 elapsed | 0:01:30 left"
    )


def test_the_warm_up_and_the_compiling_give_no_estimate_and_do_not_dilute_the_rate(config, capsys):
    with Console(config) as console:
        for progress in (at(0, 0, 0), at(10, 1000, 0), at(40, 1040, 20), at(50, 2000, 520)):
            console.update(progress)
    *warm_up, last = capsys.readouterr().out.splitlines()
    assert not any("left" in line for line in warm_up)
    assert "50.0 updates/s" in last


def test_a_terminal_gets_bars_and_literal_text_and_its_cursor_back(config, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    screen, device = pty.openpty()
    with os.fdopen(device, "w", encoding="utf-8") as terminal, redirect_stdout(terminal):
        with Console(config) as console:
            console.update(at(1, 5000, 2500))
            console.say("[bold]a[/nothing] :smile:")
        print("end", flush=True)
        shown = b""
        while b"end" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen)
    for text in ("━", "5,000/10,000", "[bold]a[/nothing] :smile:", "\x1b[?25h"):
        assert text in shown.decode()


def test_a_closed_pipe_and_a_narrow_encoding_end_nothing():
    program = """
from frugalzero.loggers.console import Console
from frugalzero.settings.resolve import resolve
from frugalzero.spec import Part, Spec

spec = Spec((Part("vector", "vector", (4,)),), True, 2)
with Console(resolve({"device": "cpu"}, spec)) as console:
    console.say("caf\\xe9")
print("the closing lines")
"""
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(
        [sys.executable, "-c", program],
        stdout=writer,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        timeout=60,
    )
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (0, b"")
