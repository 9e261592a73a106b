"""Code that someone else's file names, and secrets that must stay out of ours."""

import json
import shutil
import socket

import pytest
import safetensors.numpy
from safetensors import safe_open
from support import ROOT, TOYS, evaluate, resume, summary, train

import frugalzero
from frugalzero.errors import Refused

BRIEF = {"data__total_transitions": 24}
CODE = """
import pathlib
import gymnasium

pathlib.Path(__file__).with_suffix(".ran").touch()
gymnasium.register(f"{__name__}-v0", lambda: make())

def make(token="hunter2-s3cret", more=None):
    assert token == "hunter2-s3cret" and more in (None, [3, f"at/{token}"])
    return gymnasium.make("CartPole-v1")

def listener(token=None):
    return lambda row: None
"""


@pytest.fixture
def code(tmp_path):
    file = tmp_path / f"{tmp_path.name}.py"
    file.write_text(CODE)
    return file


@pytest.fixture
def another_user(tmp_path, monkeypatch):
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other"))


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    train(folder, **BRIEF)
    return folder


def forged(run, path, settings):
    with safe_open(run / "agent.safetensors", "numpy") as file:
        metadata = {name: text for name, text in file.metadata().items() if name != "checksum"}
    metadata["config"] = json.dumps(json.loads(metadata["config"]) | settings)
    weights = safetensors.numpy.load_file(run / "agent.safetensors")
    safetensors.numpy.save_file(weights, path, metadata)
    return path


@pytest.mark.parametrize("key", ["callback", "env", "planner"])
def test_an_agent_file_cannot_call_a_function_of_its_choice(tmp_path, plain_run, key):
    made = tmp_path / "made"
    named = {f"{key}.factory": "/no/such/os.py:mkdir", f"{key}.kwargs": {"path": str(made)}}
    file = forged(plain_run, tmp_path / "a.safetensors", named | {"trust_code": True})
    uses = [lambda: evaluate(file)]
    if key != "callback":
        uses += [
            lambda: evaluate(file, mode="export"),
            lambda: frugalzero.load_agent(file).make_env(),
        ]
    for use in uses:
        with pytest.raises(Refused, match=r"os\.py:mkdir.*trust_code"):
            use()
    assert not made.exists()


@pytest.mark.parametrize("game", ["CartPole-v1", "{0}:{0}-v0"])
def test_an_agent_file_cannot_import_a_module_of_its_choice(tmp_path, plain_run, code, game):
    named = {"env.game": game.format(code.stem), "env.import_path": str(tmp_path)}
    file = forged(plain_run, tmp_path / "a.safetensors", named)
    with pytest.raises(Refused, match=r"env\.import_path"):
        evaluate(file)
    assert not code.with_suffix(".ran").exists()
    assert evaluate(file, trust_code=True) > 0


def test_a_received_run_needs_leave_once_and_ones_own_never(tmp_path, code, another_user):
    run = tmp_path / "run"
    train(run, env__factory=f"{code}:make", callback__factory=f"{code}:listener", **BRIEF)
    uses = (
        lambda: resume(run),
        lambda: evaluate(run),
        lambda: frugalzero.load_agent(run).make_env(),
        lambda: train(tmp_path / "again", run / "config.yaml", resume="auto", **BRIEF),
        lambda: train(tmp_path / "from", data__dataset=run, resume="auto", **BRIEF),
    )
    for use in uses:
        use()
    another_user()
    for name in ("again", "from"):
        shutil.rmtree(tmp_path / name)
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("trust_code: false", "trust_code: true"))
    for use in uses:
        with pytest.raises(Refused, match="not named before"):
            use()
    frugalzero.load_agent(run, trust_code=True).make_env().close()
    resume(run, trust_code=True)
    assert resume(run)["status"] == "finished"


def test_an_offline_run_does_not_make_its_logs_code_trusted(tmp_path, code, another_user):
    train(tmp_path / "theirs", env__factory=f"{code}:make", **BRIEF)
    another_user()
    unplayed = {"data__total_transitions": 0, "eval__n_episodes": 0, "train__eval_n_episode": 0}
    train(tmp_path / "run", data__dataset=tmp_path / "theirs", **unplayed)
    assert resume(tmp_path / "run")["status"] == "finished"
    with pytest.raises(Refused, match="not named before"):
        evaluate(tmp_path / "run")


@pytest.mark.parametrize("host", [socket.gethostname(), "elsewhere"])
def test_a_run_of_the_first_release_is_ones_own_where_it_was_made(tmp_path, code, host):
    run = shutil.copytree(ROOT / "tests/data/runs/format_1", tmp_path / "run")
    config = run / "config.yaml"
    config.write_text(f"{config.read_text()}callback:\n  factory: {code}:listener\n")
    (run / "logs").mkdir(exist_ok=True)
    (run / "logs/roles.json").write_text(json.dumps([{"host": host}]))
    (run / "logs/driver.log").write_text(f"2026-01-01 00:00:00 Training it on cpu, in {run}\n")
    with pytest.raises(Refused, match="not named before"):
        resume(shutil.copytree(run, tmp_path / "copy"))
    if host == "elsewhere":
        with pytest.raises(Refused, match="not named before"):
            resume(run)
    else:
        assert resume(run)["status"] == "finished"


def test_a_secret_reaches_its_function_and_no_file(tmp_path, code, monkeypatch, capsys):
    monkeypatch.setenv("TOKEN", "hunter2-s3cret")
    run = tmp_path / "run"
    given = {
        "env__factory": f"{code}:make",
        "env__kwargs__token": "${oc.env:TOKEN}",
        "env__kwargs__more": '[3, "at/${env.kwargs.token}"]',
        "callback__factory": f"{code}:listener",
        "callback__kwargs__token": "${oc.env:TOKEN}",
        "data__env_processes": True,
        "data__num_envs": 1,
        "eval__n_episodes": 1,
    }
    outputs = {"wandb__mode": "offline", "log__tensorboard": True, "data__save_as_dataset": True}
    train(run, **BRIEF | given | outputs)
    resume(run, data__total_transitions=32, wandb__mode="disabled")
    evaluate(run)
    files = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    assert [path for path, content in files.items() if b"s3cret" in content] == []
    assert "s3cret" not in capsys.readouterr().out
    naming = {path.suffix for path, content in files.items() if b"${oc.env:TOKEN}" in content}
    assert naming >= {".yaml", ".safetensors", ".json", ".wandb"}

    monkeypatch.delenv("TOKEN")
    with pytest.raises(Refused, match=r"oc\.env:TOKEN.* cannot be filled in: .*'TOKEN' not found"):
        resume(run)
    assert summary(run)["status"] == "finished"
    assert frugalzero.load_agent(run).act([0, 0, 0, 0]) in (0, 1)


def test_a_file_cannot_hand_a_variable_to_code_that_is_trusted(tmp_path):
    train(tmp_path, env__factory=f"{TOYS}:reach", **BRIEF)
    file = forged(tmp_path, tmp_path / "a.safetensors", {"env.kwargs": {"scale": "${oc.env:PATH}"}})
    with pytest.raises(Refused, match=r"\$\{oc\.env:PATH\} in env\.kwargs"):
        evaluate(file)
