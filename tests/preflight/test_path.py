"""The check of the fast path at the start of a run, and `mode=check`."""

import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import DISCRETE, PARTS, PIXELS, SMALL, TOYS, configure, same, set_up, train, weights
from updates import workload

from benchmarks.workloads import PONG
from frugalzero.commands import run_job
from frugalzero.commands.check import expected_seconds
from frugalzero.compiler import builds
from frugalzero.errors import Refused, RunFailed
from frugalzero.host import hardware
from frugalzero.model.network import Network
from frugalzero.preflight import sizes
from frugalzero.preflight.path import choose_path
from frugalzero.roles.setup import Setup
from frugalzero.runtime.comparison import TOLERATED, compare, differences
from frugalzero.runtime.timing import Costs
from frugalzero.runtime.trial import attempt
from frugalzero.settings.given import Given
from frugalzero.settings.resolve import resolve

CATCH = {"env__factory": f"{TOYS}:pixel_catch", "data__total_transitions": 40}


@pytest.mark.parametrize("family", ["atari", "state"])
def test_bfloat16_passes_the_check_and_an_encoder_that_it_breaks_does_not(monkeypatch, family):
    config, spec, _ = workload(family, **{"train.precision": "bfloat16"})
    compare(config, spec)
    real = Network.represent

    def broken(*arguments):
        return real(*arguments).roll(int(torch.is_autocast_enabled("cpu")), 0)

    monkeypatch.setattr(Network, "represent", broken)
    with pytest.raises(RunFailed, match=r"differs from the plain path by \d+% in the"):
        compare(config, spec)


def test_a_build_that_ignores_its_inputs_fails_the_check(monkeypatch, traced):
    def stale(graph, _):
        first = {}

        def run(inputs):
            kept = first.setdefault(len(inputs[0]), inputs[: -len(graph.reached)])
            return graph.module(*kept, *graph.reached)

        return run

    config, spec, _ = workload("compact", **{"train.compile": True})
    compare(config, spec)
    monkeypatch.setattr(builds, "built", stale)
    with pytest.raises(RunFailed, match="differs"):
        compare(config, spec)


def test_a_wrong_gradient_in_one_small_layer_is_found_beside_a_right_whole():
    layers = {"layer: stem": np.full(4, 0.01), "layer: rest": np.ones(1000)}
    wrong = layers | {"layer: stem": -layers["layer: stem"]}
    found = differences(*(x | {"gradient": np.concatenate([*x.values()])} for x in (wrong, layers)))
    tolerated = TOLERATED["float32"]
    assert found["gradient"] < tolerated["gradient"] and found["layer: stem"] > tolerated["layer"]


def test_the_check_runs_on_several_ranks():
    config, spec, _ = workload("state", **{"train.precision": "bfloat16", "ddp.training_size": 2})
    assert attempt("frugalzero.runtime.comparison:compare", config, spec) == 0
    broken = replace(config, loss=replace(config.loss, factory=f"{PARTS}:BreaksOnRank1"))
    with pytest.raises(RunFailed, match=r"on 2 ranks, .*"):
        attempt("frugalzero.runtime.comparison:compare", broken, spec)


def test_without_a_compiler_the_run_says_so_and_equals_a_plain_one(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CXX", "/bin/false")
    ended = train(tmp_path / "asked", train__compile=True, **CATCH)
    assert capsys.readouterr().out.count("there is no C++ compiler") == 1
    assert ended["path"] == "cpu, float32, eager, frames kept on the device"
    monkeypatch.setattr(sizes, "pool_rows", lambda *_, **__: 0)
    plain = train(tmp_path / "plain", **CATCH)
    assert plain["path"] == "cpu, float32, eager, frames streamed"
    assert same(weights(tmp_path / "asked"), weights(tmp_path / "plain"))


@pytest.mark.parametrize(
    ("given", "compiles"),
    [
        ({"train.training_steps": 4000}, False),
        ({"train.training_steps": 6000}, True),
        ({"train.training_steps": 6000, "train.stop_score": 1.0}, False),
    ],
)
def test_only_a_run_that_repays_a_build_compiles(given, compiles):
    assert resolve(given | {"device": "cpu"}, DISCRETE).train.compile == compiles


@pytest.mark.parametrize(
    ("function", "cause"), [("os:abort", "TypeError"), ("support:crash", "ended: Aborted")]
)
def test_a_trial_that_raises_or_crashes_gives_its_cause(function, cause):
    with pytest.raises(RunFailed, match=cause):
        attempt(function, configure())


def test_a_trial_that_hangs_is_ended():
    config = configure(watchdog__startup_timeout=0.3)
    with pytest.raises(RunFailed, match=r"did not end in 0\.3 s"):
        attempt("support:hang", config)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that does not work")
def test_a_gpu_that_cannot_compute_gives_way_to_the_cpu_unless_it_was_asked_for(tmp_path):
    setup, lines = set_up(tmp_path), []
    setup = replace(setup, config=replace(setup.config, device="cuda:0"))
    assert choose_path(setup, {}, lines.append).config.device == "cpu"
    assert "The GPU cannot make an update" in lines[0]
    with pytest.raises(Refused, match=r"device=cuda:0 cannot make an update .* Use device=cpu"):
        choose_path(setup, {"device": "cuda:0"}, lines.append)


@pytest.fixture
def broken_driver(monkeypatch):
    asked = []

    def name(index):
        asked.append(index)
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(hardware.shutil, "which", lambda program: program)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", name)
    hardware.gpus.cache_clear()
    yield asked
    hardware.gpus.cache_clear()


def test_a_broken_driver_is_not_asked_by_a_run_on_the_cpu_nor_taken_by_auto(
    tmp_path, broken_driver
):
    assert train(tmp_path, data__total_transitions=20)["status"] == "finished"
    assert not broken_driver
    with pytest.warns(UserWarning, match="too old"):
        assert resolve({"agent_name": "atari_agent"}, PIXELS).device == "cpu"


@pytest.mark.parametrize(
    ("given", "spec", "device"),
    [
        ({}, DISCRETE, "cpu"),
        ({"model.hidden_shape": 1024, "model.dyn_shape": 1024}, DISCRETE, "cuda:0"),
        ({}, PIXELS, "cuda:0"),
        ({"agent_name": "dmc_state_agent"}, DISCRETE, "cuda:0"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_network_that_gains(monkeypatch, given, spec, device):
    monkeypatch.setattr(hardware, "gpus", lambda: ("a", "b"))
    monkeypatch.setattr(hardware, "native_bfloat16", lambda device: False)
    assert resolve(given, spec).device == device


@pytest.mark.parametrize(("free", "rows"), [(70e9, 200_000), (16e9, 166_377), (10e9, 0)])
def test_frames_stay_on_a_gpu_that_has_room_for_every_readers_pool(tmp_path, free, rows):
    config = replace(resolve({"agent_name": "atari_agent", "device": "cpu"}, PONG), device="cuda:0")
    setup = Setup(config, PONG, "", tmp_path, 0.0, reanalyzers=1)
    assert sizes.pool_rows(setup, int(free)) == rows


def test_the_expected_duration_adds_roles_that_take_turns(tmp_path):
    budget = {"data__total_transitions": 1000, "train__start_transitions": 200}
    setup = set_up(tmp_path, ray__single_process=True, reanalyze__max_age=100, **budget)
    # 250 updates, with 600 transitions stored on average, and so 6 searches each
    assert expected_seconds(setup, Costs(1, 0.1, 0.01, 0, 0)) == pytest.approx(250 + 150 + 10)


def test_the_check_prints_the_path_and_its_costs_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    values = {"mode": "check", "train.precision": "bfloat16", "env.factory": CATCH["env__factory"]}
    run_job(Given(command_line=SMALL | values), None)
    lines = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert "agree" in lines["Check"]
    assert lines["Path"] == "cpu, bfloat16, eager, frames kept on the device"
    assert re.match(r"[\d.,]+ updates a second", lines["Pace"])
    assert re.match(r"about \d+\.\d GB", lines["Memory"])
    assert re.match(r"about 0:\d\d:\d\d for 120 transitions and 30 updates", lines["Duration"])
    assert not list(tmp_path.iterdir())
