"""Mixed actions, a memory and two players, each with all that a plain task has."""

import numpy as np
import onnxruntime
import pytest
from support import ROOT, evaluate, resume, rows, same, saved, stop_after, train, weights

import frugalzero
from frugalzero.datasets.run_source import RunSource
from frugalzero.errors import Interrupted, Refused

PLANTS, NIM = ROOT / "tests" / "toy_plants.py", f"{ROOT}/probes/games.py:Nim"
KINDS = {
    "mixed_with_memory": {
        "env__factory": f"{PLANTS}:Mixed",
        "model__memory": True,
        "env__n_stack": 2,
    },
    "game": {"env__factory": NIM},
}


@pytest.fixture(scope="module", params=KINDS)
def run(request, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("run"), KINDS[request.param]
    settings = settings | {"model__init_zero": False}
    train(folder, data__save_as_dataset=True, **settings)
    return folder, settings


def test_a_resume_goes_on_to_the_bit(run, tmp_path, monkeypatch):
    stop_after(monkeypatch, [25])
    with pytest.raises(Interrupted):
        train(tmp_path, **run[1])
    resume(tmp_path)
    assert same(weights(tmp_path), weights(run[0]))


@pytest.mark.parametrize("log", [".", "dataset-v0"])
def test_its_log_gives_the_same_episodes(run, tmp_path, log):
    folder, settings = run
    steps = {"data__total_transitions": 0, "train__training_steps": 5}
    train(tmp_path, data__dataset=folder / log, **steps, **settings)
    logged, read = (RunSource(each, tmp_path).replay.episodes() for each in (folder, tmp_path))
    for ours, theirs in zip(logged, read, strict=True):
        for name, part in ours.observation.items():
            np.testing.assert_allclose(part, theirs.observation[name], atol=1e-4)
        for name in ("legal", "action", "reward", "turned"):
            np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)


def test_the_export_acts_as_the_agent_does(run):
    evaluate(run[0], mode="export", eval__n_episodes=0)  # or it might be distilled
    agent = frugalzero.load_agent(run[0])
    session = onnxruntime.InferenceSession(run[0] / "export" / "policy.onnx")
    shapes = {each.name: each.shape for each in session.get_inputs()}
    with agent.make_env() as env:
        (seen, info), reward, over = env.reset(seed=1), 0.0, False
        history, state = (
            [seen] * agent.config.env.n_stack,
            np.zeros(shapes.get("memory", [0, 0])[1:]),
        )
        while not over:
            own = agent.act(seen, info.get("action_mask"), search=False, reward=reward)
            given = {"memory": np.float32(state), "reward": np.float32(reward)}
            given["action_mask"] = agent._codec.mask(seen, info)
            for key in seen:
                stack = np.array([each[key] for each in history])
                given[f"observation.{key}"] = stack if len(stack) > 1 else stack[0]
            outputs = session.run(None, {name: np.array([given[name]]) for name in shapes})
            leaves = [own["mode"], *own["rest"]] if isinstance(own, dict) else [own]
            for leaf, (output,) in zip(leaves, outputs, strict=False):
                np.testing.assert_allclose(output, leaf, atol=1e-3)
            (seen, reward, over, _, info), state = env.step(own), outputs[-1][0]
            history = [*history[1:], seen]


def test_a_loaded_agent_plays_the_final_episodes_again(run):
    folder, agent = run[0], frugalzero.load_agent(run[0])
    final = rows(folder, "final/score")[0]
    assert evaluate(folder) == final["final/score"]
    with agent.make_env() as env:
        (seen, info), over = env.reset(seed=0), False
        while not over:  # an illegal action raises, and a memory gets no reward
            seen, _, over, _, info = env.step(agent.act(seen, info.get("action_mask")))


def test_a_mask_of_combinations_keeps_them_listed(tmp_path):
    assert train(tmp_path, env__factory=f"{PLANTS}:Combinations")["final_score"] == 1
    assert saved(tmp_path, "replay")["legal"].shape == (120, 100)


def test_a_game_by_name_is_played_from_both_seats_and_against_an_agent(tmp_path):
    game = {"env__game": "tictactoe_v3", "eval__n_episodes": 20}
    final = train(tmp_path, **game)["final"]
    assert final["wins"] + final["draws"] + final["losses"] == 20
    assert final["score"] == (final["wins"] - final["losses"]) / 20
    assert -1 < evaluate(tmp_path, eval__opponent=tmp_path) < 1
    with pytest.raises(Refused, match=r"eval.opponent.*spaces"):
        train(tmp_path / "other", env__factory=NIM, eval__opponent=tmp_path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("possible_agents = ['first', 'second', 'third']", "3 players"),
        ("metadata = {'is_parallelizable': True}", "move at once"),
        (
            "def step(s, a): Nim.step(s, a); s.rewards = dict.fromkeys(s.agents, 1)",
            "not zero sum",
        ),
        (
            "def observe(s, a): return Nim.observe(s, a) | {'observation': s.stones * (a > 'g')}",
            "sees what the other cannot",
        ),
    ],
)
def test_other_games_are_refused_with_the_reason(tmp_path, change, reason):
    (tmp_path / "other.py").write_text(
        f"from probes.games import Nim\nclass Other(Nim):\n {change}"
    )
    with pytest.raises(Refused, match=reason):
        train(tmp_path / "run", env__factory=f"{tmp_path}/other.py:Other")
