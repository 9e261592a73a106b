"""What many tests share: small settings, counted data, and ways to run the product."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import safetensors.numpy

import frugalzero
from frugalzero.commands import run_job
from frugalzero.envs.probe import probe
from frugalzero.replay.records import Shipment, Targets
from frugalzero.roles.setup import Setup
from frugalzero.roles.storage import Storage
from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import env_settings, resolve
from frugalzero.spec import Part, Spec

ROOT = Path(__file__).parents[1]
TOYS = ROOT / "tests" / "toy_envs.py"
PARTS = ROOT / "tests" / "toy_parts.py"
DISCRETE = Spec((Part("vector", "vector", (2,)),), discrete=True, action_size=3)
CONTINUOUS = Spec((Part("vector", "vector", (2,)),), discrete=False, action_size=2)
PIXELS = Spec((Part("image0", "image", (3, 32, 32)),), discrete=True, action_size=3)

SMALL = {
    "device": "cpu",
    "threads": 1,
    "train.precision": "float32",
    "train.compile": False,
    "data.total_transitions": 120,
    "train.batch_size": 8,
    "priority.use_priority": True,
    "priority.prefer_recent": False,
    "priority.priority_prob_alpha": 1.0,
    "train.replay_ratio": 0.25,
    "train.eval_n_episode": 2,
    "train.self_play_update_interval": 6,
    "train.reanalyze_update_interval": 4,
    "reanalyze.max_age": 10,
    "log.log_interval": 10,
    "eval.n_episodes": 2,
    "eval.max_episode_steps": 10,
    "eval.videos": 0,
    "wandb.mode": "disabled",
}


def dotted(changes):
    """`train__batch_size=8` as a keyword is `train.batch_size`."""
    return {name.replace("__", "."): value for name, value in changes.items()}


def configure(spec=DISCRETE, **changes):
    return resolve(SMALL | dotted(changes), spec)


def set_up(folder, reanalyzers=1, **changes):
    values = SMALL | dotted(changes)
    codec = probe(env_settings(values)).codec
    config = resolve(values, codec.spec)
    return Setup(config, codec.spec, codec.to_json(), folder, time.time(), reanalyzers)


def arguments(values):
    def text(value):
        return str(value) if isinstance(value, str | Path) else json.dumps(value)

    return [f"{name}={text(value)}" for name, value in dotted(values).items()]


def train(folder, exp_config=None, **changes):
    """A small run in this process."""
    values = SMALL | {"ray.single_process": True, "save_path": folder} | dotted(changes)
    return frugalzero.train(exp_config, arguments(values))


def resume(folder, **changes):
    return frugalzero.train(overrides=arguments({"resume": folder} | changes))


def stop_after(monkeypatch, turns, owner=Storage, method="finish"):
    """Send this process SIGTERM from within the given call."""
    real, calls = getattr(owner, method), iter(range(1, 10**9))

    def counting(*arguments):
        if next(calls) in turns:
            os.kill(os.getpid(), signal.SIGTERM)
        return real(*arguments)

    monkeypatch.setattr(owner, method, counting)


def rows(folder, having="updates"):
    lines = (Path(folder) / "metrics.jsonl").read_text().splitlines()
    return [row for row in map(json.loads, lines) if having in row]


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def weights(folder, name="agent"):
    return safetensors.numpy.load_file(Path(folder) / f"{name}.safetensors")


def saved(folder, part):
    """The arrays of one part of the newest checkpoint."""
    newest = max((Path(folder) / "checkpoints").glob("[0-9]" * 6))
    return safetensors.numpy.load_file(newest / f"{part}.safetensors")


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def counted(rewards, *, episode=0, start=0, terminated=False, stream=0, spec=DISCRETE, choices=3):
    """Steps `start`... of an episode whose observation is [episode, step].

    Each search value is 100 + step.
    """
    steps = start + np.arange(len(rewards))
    count, size = len(steps), 0 if spec.discrete else spec.action_size
    after = np.stack([np.full(count, episode), steps + 1], 1).astype(np.float32)
    return Shipment(
        stream=np.full(count, stream),
        starts=steps == 0,
        first={"vector": np.float32([[episode, 0]])[: int(start == 0)]},
        observation={"vector": after},
        legal=np.ones((count, spec.flags), bool),
        action=steps % choices if spec.discrete else np.zeros((count, size), np.float32),
        reward=np.float32(rewards),
        terminated=(steps == steps[-1]) & terminated,
        turned=np.zeros(count, bool),
        targets=Targets(
            np.eye(choices, dtype=np.float32)[steps % choices],
            np.zeros((count, choices, size), np.float32),
            steps % choices,
            np.float32(100 + steps),
        ),
        version=np.zeros(count, np.int64),
    )


def crash(_):
    """For a trial, as is the next."""
    os.abort()


def hang(_):
    time.sleep(3600)


def evaluate(path, **changes):
    values = {"mode": "eval", "eval__model_path": path} | changes
    return run_job(read_settings(None, arguments(values)), None)


def contents(folder):
    """Every file but the logs."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.parent.name != "logs"}
