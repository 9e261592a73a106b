"""`mode=export`, and an agent in other people's loops."""

import json
import shutil
import zipfile

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import torch
from support import ROOT, TOYS, evaluate, train, weights

import frugalzero
from frugalzero.datasets.run_source import RunSource
from frugalzero.errors import BadData, RunFailed
from frugalzero.export import policy
from frugalzero.export.distilling import distil
from frugalzero.search.planner import Planner
from frugalzero.seeds import stream_for

UNTRAINED = {"data__total_transitions": 24, "model__init_zero": False, "reanalyze__max_age": None}


def export(path, **changes):
    return evaluate(path, mode="export", **changes)


def feed(session, history, mask):
    """As the manual tells a user to."""

    def part(name):
        if name == "action_mask":
            return np.array([mask], bool)
        found = history
        for key in name.split(".")[1:]:
            found = [each[int(key) if key.isdigit() else key] for each in found]
        return np.array([found if len(found) > 1 else found[0]])

    return {each.name: part(each.name) for each in session.get_inputs()}


def acts_as_the_agent(file, folder):
    agent, session = (
        frugalzero.load_agent(file),
        onnxruntime.InferenceSession(folder / "policy.onnx"),
    )
    program, actions = torch.export.load(folder / "policy.pt2").module(), set()
    with agent.make_env() as env:
        observation, info = env.reset(seed=3)
        history = [observation] * agent.config.env.n_stack
        for _ in range(5):
            inputs = feed(session, history, info.get("action_mask"))
            ((action,),) = session.run(None, inputs)
            own = agent.act(observation, info.get("action_mask"), search=False)
            assert env.action_space.contains(action)
            assert action == pytest.approx(own, abs=1e-4)
            three = (torch.from_numpy(x.repeat(3, 0)) for x in inputs.values())
            assert program(*three).detach().numpy() == pytest.approx(np.array([own] * 3), abs=1e-4)
            actions.add(str(action))
            observation, _, terminated, truncated, info = env.step(action)
            history = [*history[1:], observation]
            if terminated or truncated:
                break
    return actions


@pytest.mark.parametrize(
    "changes",
    [
        {"env__game": "Pendulum-v1", "env__n_stack": 2, "model__periodic": True},
        {"env__factory": f"{TOYS}:masked"},
        {"env__factory": f"{TOYS}:two_parts"},
        {"env__game": "Blackjack-v1"},
    ],
    ids=["continuous", "masked", "dict", "tuple"],
)
def test_the_exported_policy_acts_as_the_agent_on_raw_observations(tmp_path, changes, capsys):
    train(tmp_path / "run", **UNTRAINED, **changes)
    file = shutil.copy(tmp_path / "run/agent.safetensors", tmp_path)  # no replay to distil from
    score = export(file)
    facts = json.loads((tmp_path / "export/export.json").read_text())
    assert (facts["policy_score"], facts["distilled"]) == (score, False)
    assert (
        f"scores {score:.5g}, and the search {facts['search_score']:.5g}" in capsys.readouterr().out
    )
    assert facts["search_score"] == evaluate(file)
    assert acts_as_the_agent(file, tmp_path / "export")


def test_a_released_agent_of_the_papers_pixel_family_is_exported(tmp_path):
    file = ROOT / "tests/data/runs/format_1_atari_agent_on_gym/agent.safetensors"
    export(file, eval__save_path=tmp_path, eval__n_episodes=0)
    assert acts_as_the_agent(file, tmp_path)


@pytest.fixture(scope="module")
def pendulum(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pendulum")
    train(folder, env__game="Pendulum-v1", env__n_stack=2, **UNTRAINED)
    return folder


def test_a_graph_that_differs_from_the_agent_is_not_written(pendulum, tmp_path, monkeypatch):
    read = policy.Policy._read
    monkeypatch.setattr(policy.Policy, "_read", lambda *arguments: -read(*arguments))
    with pytest.raises(RunFailed, match=r"policy\.onnx differs from the agent"):
        export(pendulum, eval__save_path=tmp_path)
    assert not list(tmp_path.iterdir())


def test_distilling_brings_a_copy_of_the_policy_nearer_to_the_search(tmp_path):
    train(tmp_path, env__game="Pendulum-v1", **UNTRAINED | {"data__total_transitions": 800})
    planner, replay = frugalzero.load_agent(tmp_path)._planner, RunSource(tmp_path, tmp_path).replay
    stacks = replay.states(200).stacks
    searched = planner.plan(stacks, None, stream_for(0, "distil"), explore=False).action
    before = planner.react(stacks, None)
    after = Planner(distil(planner, replay, 0), planner.mcts).react(stacks, None)
    assert np.abs(after - searched).mean() < 0.7 * np.abs(before - searched).mean()
    assert np.array_equal(planner.react(stacks, None), before)


def test_a_batch_acts_as_its_members_would_alone(pendulum):
    agent, *alone = (frugalzero.load_agent(pendulum) for _ in range(4))
    envs = gymnasium.make_vec("Pendulum-v1", 3)
    observations, _ = envs.reset(seed=0)
    for step in range(4):
        starts = [step == 2, False, False]
        if step == 2:
            alone[0].reset()
        actions = agent.act_batch(observations, episode_starts=starts, search=step < 2)
        expected = [a.act(x, search=step < 2) for a, x in zip(alone, observations, strict=True)]
        assert envs.action_space.contains(actions)
        assert actions == pytest.approx(np.array(expected), abs=1e-4)
        observations, *_ = envs.step(actions)
    with pytest.raises(ValueError, match="remembers 3"):
        agent.act(observations[0])
    with pytest.raises(BadData, match="no axis"):
        agent.act_batch(observations[0])
    with pytest.raises(BadData, match="3 observations, but 2 episode_starts"):
        agent.act_batch(observations, episode_starts=[True, False])


def test_predict_takes_one_observation_or_a_batch_of_dicts_with_masks(tmp_path):
    train(
        tmp_path, env__factory=f"{TOYS}:masked", env__kwargs={"where": "observation"}, **UNTRAINED
    )
    agent = frugalzero.load_agent(tmp_path)
    envs = gymnasium.vector.SyncVectorEnv([agent.make_env] * 3)
    observations, _ = envs.reset(seed=0)
    actions, state = agent.predict(observations, None, np.ones(3, bool), deterministic=True)
    assert state is None
    assert observations["action_mask"][np.arange(3), actions].all()
    assert agent.predict({key: rows[1] for key, rows in observations.items()})[0] == actions[1]
    size = envs.single_action_space.n
    assert agent.predict(observations, action_masks=np.eye(size)[:3])[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize("released", [False, True])
def test_a_masked_agent_keeps_its_mask_outside_its_folder(tmp_path, released):
    train(tmp_path / "run", env__factory=f"{TOYS}:masked", **UNTRAINED)
    with safetensors.safe_open(tmp_path / "run/agent.safetensors", "numpy") as stored:
        metadata = {k: x for k, x in stored.metadata().items() if k != "facts" or not released}
    file = tmp_path / "alone.safetensors"
    safetensors.numpy.save_file(weights(tmp_path / "run"), file, metadata)
    export(file, eval__n_episodes=0)
    session = onnxruntime.InferenceSession(tmp_path / "export/policy.onnx")
    observation, mask = session.get_inputs()
    each_alone = np.eye(mask.shape[1], dtype=bool)
    seen = np.zeros((len(each_alone), *observation.shape[1:]), np.int64)
    (actions,) = session.run(None, {"observation": seen, "action_mask": each_alone})
    assert (np.diff(actions) == 1).all()


def test_an_export_names_no_path_states_its_opset_and_keeps_its_bounds_for_nan(tmp_path):
    train(tmp_path, env__factory=f"{TOYS}:respaced", env__kwargs={"whole": True}, **UNTRAINED)
    export(tmp_path, eval__n_episodes=0)
    folder = tmp_path / "export"
    with zipfile.ZipFile(folder / "policy.pt2") as archive:
        contents = [(folder / "policy.onnx").read_bytes(), *map(archive.read, archive.namelist())]
    assert not any(bytes(ROOT) in each or b"site-packages" in each for each in contents)
    (opset,) = onnx.load(folder / "policy.onnx").opset_import
    assert opset.version == json.loads((folder / "export.json").read_text())["opset"] == 18
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    seen = {x.name: np.full((1, x.shape[1]), np.nan, np.float32) for x in session.get_inputs()}
    assert set(session.run(None, seen)[0].ravel()) <= {-1, 0, 1}
