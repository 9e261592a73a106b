"""The examples of `examples/parts`, and parts that break their protocol."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import (
    DISCRETE,
    ROOT,
    TOYS,
    configure,
    counted,
    evaluate,
    resume,
    rows,
    same,
    saved,
    train,
    weights,
)
from updates import play, workload

import frugalzero
from frugalzero.errors import Refused
from frugalzero.learning.targets import own_value_targets
from frugalzero.model.network import Network
from frugalzero.parts.files import load_factory
from frugalzero.replay.buffer import Replay
from frugalzero.replay.records import map_arrays
from frugalzero.settings.sections import for_network, for_replay

PARTS = ROOT / "examples/parts"
NAMES = {
    "encoder": "Fourier",
    "network": "Recurrent",
    "loss": "InverseModel",
    "planner": "Lookahead",
    "callback": "Scores",
    "value_target": "LambdaReturn",
    "optimizer": "rmsprop",
}
TWINS = {"network.factory": f"{PARTS}/twin_value.py:Twins"}


def using(*parts, folder=PARTS):
    return {f"{part}.factory": f"{folder / part}.py:{NAMES[part]}" for part in parts}


def test_each_example_is_short():
    assert all(len(file.read_text().splitlines()) < 60 for file in PARTS.glob("*.py"))


@pytest.mark.parametrize(
    "changes",
    [
        using("encoder", "loss", "planner") | {"env.game": "Pendulum-v1"},
        using("network", "loss", "planner") | {"env.factory": f"{TOYS}:masked"},
        using("network", "encoder") | {"env.factory": f"{TOYS}:two_parts"},
        using("value_target", "optimizer") | TWINS | {"env.factory": f"{TOYS}:pixel_catch"},
    ],
    ids=["continuous", "masked", "dict", "value learning"],
)
def test_parts_train_resume_exactly_evaluate_and_load(tmp_path, changes):
    changes = changes | {"train.start_transitions": 40, "train.eval_interval": 6}
    whole = train(tmp_path / "whole", **changes, data__total_transitions=80)
    train(tmp_path / "again", **changes, data__total_transitions=80, train__save_ckpt_interval=8)
    shutil.rmtree(max((tmp_path / "again/checkpoints").glob("0*")))
    assert resume(tmp_path / "again")["final_score"] == whole["final_score"]
    assert same(saved(tmp_path / "whole", "trainer"), saved(tmp_path / "again", "trainer"))
    assert evaluate(tmp_path / "whole") == whole["final_score"]

    with pytest.raises(Refused, match=r"acts through .*examples/parts.* trust_code=True"):
        frugalzero.load_agent(tmp_path / "whole")
    agent = frugalzero.load_agent(tmp_path / "whole", trust_code=True)
    with agent.make_env() as env:
        observation, info = env.reset(seed=0)
        assert env.action_space.contains(agent.act(observation, info.get("action_mask")))


def test_a_network_of_one_head_keeps_the_rest_as_it_would_be(tmp_path):
    untrained = {"env.factory": f"{TOYS}:arrive", "train.training_steps": 0, "rl.curiosity": 0}
    train(tmp_path / "own", **untrained | TWINS)
    train(tmp_path / "usual", **untrained, model__twin_values=False)
    own, usual = (weights(tmp_path / name) for name in ("own", "usual"))
    kept = {name: array for name, array in usual.items() if not name.startswith("value.")}
    assert "ending.0.weight" in kept and "value.heads.1.1.weight" in own
    assert same({name: own[name] for name in own if not name.startswith("value.")}, kept)


@pytest.mark.parametrize("terminated", [True, False])
@pytest.mark.parametrize("decay", [0.0, 1.0])
def test_a_lambda_return_runs_from_one_step_to_all_of_them(decay, terminated):
    def td(steps):
        config = configure(rl__td_steps=steps, rl__imagined_weight=0.0, model__init_zero=False)
        replay = Replay(for_replay(config), DISCRETE)
        replay.add(counted([1, -2, 3, 5, 4, 7], terminated=terminated))
        batch = map_arrays(torch.from_numpy, replay.sample(50))
        return batch, Network(for_network(config), DISCRETE), config.rl

    part = load_factory("", using("value_target")["value_target.factory"])(decay)
    found = own_value_targets(part, *td(1))[0]
    due = own_value_targets(lambda window: window.td, *td(4 if decay else 1))[0]
    torch.testing.assert_close(found, due)


def test_an_optimizer_of_ones_own_follows_the_schedule_as_the_built_in_one_does(tmp_path):
    (file := tmp_path / "own_sgd.py").write_text(
        "import torch\ndef make(named, lr): return torch.optim.SGD(named.values(), lr, 0.9)"
    )
    usual = {"optimizer.type": "SGD", "optimizer.weight_decay": 0.0, "optimizer.lr": 0.1}
    config, spec, batches = workload("compact", **usual, **{"train.training_steps": 6})
    own = replace(config, optimizer=replace(config.optimizer, factory=f"{file}:make"))
    np.testing.assert_allclose(*(play(x, spec, batches)[0] for x in (own, config)), 1e-4, 1e-5)


def test_frozen_weights_stay_and_the_rest_learn_with_settings_from_a_file(tmp_path):
    (file := tmp_path / "own.yaml").write_text(
        f"encoder:\n  factory: {using('encoder')['encoder.factory']}\n  kwargs: {{features: 5}}"
    )
    train(tmp_path / "run", file, train__training_steps=2, encoder__kwargs__bandwidth=2)
    before = weights(tmp_path / "run")
    resume(tmp_path / "run", train__training_steps=6)
    moved = {k for k, array in weights(tmp_path / "run").items() if np.any(array != before[k])}
    assert before["representation.frequencies.weight"].shape == (5, 4)
    assert before["representation.frequencies.weight"].std() > 1
    assert "representation.frequencies.weight" not in moved
    assert {"representation.top.0.weight", "policy.2.bias"} <= moved


def test_a_loss_term_is_minimised_and_logged_by_name_and_an_agent_does_not_need_it(tmp_path):
    shutil.copy(PARTS / "loss.py", tmp_path)
    brisk = {"optimizer__lr": 0.02, "optimizer__lr_decay_type": "none"}
    brisk |= {"train__consistency_coeff": 2.0, "rl__unroll_steps": 5, "train__replay_ratio": 1}
    train(tmp_path / "run", **using("loss", folder=tmp_path), **brisk)
    first, *_, last = rows(tmp_path / "run", "loss/inverse")
    assert last["loss/inverse"] < 0.5 * first["loss/inverse"]
    assert last["latent/spread"] > 0
    others = 4 * (last["loss/reward"] + last["loss/ending"]) + last["loss/value"]
    others += last["loss/policy"] + 2 * last["loss/consistency"]
    others += 10 * last["loss/decoder"] + last["loss/bonus"]
    assert last["loss/total"] == pytest.approx(others + last["loss/inverse"], abs=1e-4)
    (tmp_path / "loss.py").unlink()
    assert frugalzero.load_agent(tmp_path / "run").act(np.zeros(4, np.float32)) in (0, 1)


def test_load_agent_runs_no_file_unless_allowed(tmp_path):
    trace, file = tmp_path / "trace", tmp_path / "traced_planner.py"
    file.write_text((PARTS / "planner.py").read_text())
    train(tmp_path / "run", planner__factory=f"{file}:Lookahead", data__total_transitions=20)
    file.write_text(f"{file.read_text()}\nopen({str(trace)!r}, 'w').close()")
    del sys.modules[file.stem]
    with pytest.raises(Refused):
        frugalzero.load_agent(tmp_path / "run")
    assert not trace.exists()
    frugalzero.load_agent(tmp_path / "run", trust_code=True)
    assert trace.exists()


def test_a_callback_sees_every_evaluation_and_its_failure_does_not_end_the_run(tmp_path, capsys):
    run, scores = tmp_path / "run", tmp_path / "scores.csv"
    ended = train(run, **using("callback"), callback__kwargs__path=scores, train__eval_interval=12)
    evaluate(run)
    seen = [line.split(",") for line in scores.read_text().splitlines()]
    periodic = [row["eval/score"] for row in rows(run, "eval/score")]
    assert [float(line[2]) for line in seen] == [*periodic, *[ended["final_score"]] * 2]
    assert len(periodic) == 2
    resume(run, callback__kwargs__path=tmp_path, data__total_transitions=200)
    assert capsys.readouterr().out.count("callback.py, line") == 1


BROKEN = """
import numpy as np
from torch import nn
from frugalzero import Decision

class Narrow(nn.Linear):
    def __init__(self, sizes):
        super().__init__(4, 3)
    def forward(self, inputs):
        return super().forward(inputs["vector"])

class Head:
    def __init__(self, sizes):
        self.reward = nn.Linear(*sizes.latent, 3)

def unfit(*_):
    return lambda window: window.reward

def raising(sizes):
    return 1 / 0

def clashing(sizes):
    return lambda unroll: {"loss/value": unroll.latents.sum()}

def unreduced(sizes):
    return lambda unroll: {"loss/mine": unroll.latents}

def shapeless():
    return lambda model, rng, explore: Decision(*[np.zeros(model.roots)] * 3)

def endless():
    def plan(model, rng, explore):
        while True:
            model.step(np.arange(model.roots), np.zeros(model.roots))
    return plan
"""


@pytest.mark.parametrize(
    ("part", "name", "changes", "cause"),
    [
        ("encoder", "Narrow", {}, r"encoder gives \[n, 3\], where \[n, 64\] is due"),
        ("encoder", "Narow", {}, "Did you mean Narrow"),
        ("encoder", "Narrow", {"encoder.kwargs.size": 3}, r"encoder\.kwargs=.*argument 'size'"),
        ("encoder", "raising", {}, r"ZeroDivisionError.*broken_parts\.py, line 20"),
        ("network", "Narrow", {}, "must give one or more of representation"),
        ("network", "Head", {}, r"network's reward gives \[n, 3\], where \[n, 51\] is due"),
        ("optimizer", "unfit", {}, r"must give a torch\.optim\.Optimizer"),
        ("value_target", "unfit", {}, r"must be a tensor of \[positions, batch\]"),
        ("network", "Head", {"model.value_prefix": True}, r"model\.value_prefix=false"),
        ("loss", "clashing", {}, "loss/value needs a new name"),
        ("loss", "unreduced", {}, "loss/mine must be a tensor of one number"),
        ("planner", "shapeless", {}, r"policy has shape \(4,\), not \(4, 2\)"),
        ("planner", "endless", {}, r"over mcts\.num_simulations=16"),
        ("callback", "raising", {}, "missing a required argument"),
    ],
)
def test_a_broken_part_is_refused_before_the_run(tmp_path, part, name, changes, cause):
    (file := tmp_path / "broken_parts.py").write_text(BROKEN)
    with pytest.raises(Refused, match=cause):
        train(tmp_path / "run", **{f"{part}.factory": f"{file}:{name}"}, **changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("algorithm", ["muzero", "efficientzero_v1"])
@pytest.mark.parametrize("game", ["CartPole-v1", "Pendulum-v1"])
def test_the_baselines_run_and_their_record_repeats_them(tmp_path, algorithm, game):
    brief = {"data__total_transitions": 24, "mcts__num_simulations": 6}
    train(tmp_path / "first", algorithm=algorithm, env__game=game, **brief)
    train(tmp_path / "again", tmp_path / "first/config.yaml", **brief)
    assert same(weights(tmp_path / "first"), weights(tmp_path / "again"))
    shares = 6 * saved(tmp_path / "first", "replay")["target_policy"]
    assert shares == pytest.approx(shares.round(), abs=1e-5)  # of the visits
