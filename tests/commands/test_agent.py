"""A stored agent, under `mode=eval` and in the user's own loop."""

import json
import shutil
import subprocess
import sys

import av
import gymnasium
import numpy as np
import pytest
from support import TOYS, evaluate, rows, train

import frugalzero
from frugalzero.errors import BadData, Refused, RunFailed


def play(agent, env, seed, steps):
    observation, info = env.reset(seed=seed)
    agent.reset()
    score = 0.0
    for _ in range(steps):
        agent.value(observation, info.get("action_mask"))  # must not disturb the episode
        action = agent.act(observation, info.get("action_mask"))
        assert env.action_space.contains(action)
        observation, reward, terminated, truncated, info = env.step(action)
        score += reward
        if terminated or truncated:
            break
    return score


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cartpole")
    train(folder, env__n_stack=2, eval__max_episode_steps=40)
    return folder


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        (None, {"env__n_stack": 3}),
        (None, {"env__game": "Pendulum-v1"}),
        (None, {"env__factory": f"{TOYS}:masked"}),
        ("dmc_state_cpu", {"env__game": "cartpole_balance", "mcts__eval_factor": 8}),
    ],
    ids=["stacked", "continuous", "masked", "dmc"],
)
def test_an_agent_driven_by_hand_scores_as_the_evaluation_does(tmp_path, preset, changes):
    train(tmp_path / "run", preset, data__total_transitions=40, model__init_zero=False, **changes)
    file = shutil.move(tmp_path / "run/agent.safetensors", tmp_path / "alone.safetensors")
    shutil.rmtree(tmp_path / "run")
    mean = evaluate(file, eval__n_episodes=5, eval__max_episode_steps=20)
    written = json.loads((tmp_path / "eval/eval.json").read_text())
    agent = frugalzero.load_agent(file)
    with agent.make_env() as env:
        by_hand = [play(agent, env, seed, 20) for seed in written["seeds"]]
    assert len(by_hand) == 5
    assert by_hand == pytest.approx(written["scores"], rel=1e-3)
    assert mean == pytest.approx(np.mean(by_hand), rel=1e-3)


def test_evaluation_repeats_the_final_score_and_records_it(cartpole, tmp_path, capsys):
    mean = evaluate(cartpole, eval__save_path=tmp_path, eval__videos=2, eval__overlay=True)
    (final,) = rows(cartpole, "final/score")
    assert mean == final["final/score"]
    assert "over 2 episodes" in capsys.readouterr().out
    for number, score in enumerate(final["final/scores"]):
        with av.open(tmp_path / f"episode_{number}.mp4") as video:
            frames = list(video.decode(video=0))
        assert len(frames) == score
        assert frames[0].width > 600  # CartPole's own width, and the panel


def test_an_agent_acts_without_search(cartpole):
    agent = frugalzero.load_agent(cartpole)
    observation, _ = gymnasium.make("CartPole-v1").reset(seed=0)
    assert [agent.act(observation, mask, search=False) for mask in ([1, 0], [0, 1])] == [0, 1]


def test_loading_an_agent_imports_neither_ray_hydra_nor_wandb(cartpole):
    script = (
        "import sys, frugalzero\n"
        "assert 'torch' not in sys.modules\n"
        "frugalzero.load_agent(sys.argv[1]).act([0, 0, 0, 0])\n"
        "assert not {'ray', 'hydra', 'omegaconf', 'wandb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, cartpole / "best.safetensors"], check=True)


def test_what_is_no_agent_or_does_not_fit_it_is_refused(cartpole, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes((cartpole / "agent.safetensors").read_bytes()[:-9])
    for path in (tmp_path, tmp_path / "cut.safetensors", cartpole / "config.yaml"):
        with pytest.raises(Refused, match="No agent can be read"):
            frugalzero.load_agent(path)
    with pytest.raises(Refused, match="spaces"):
        evaluate(cartpole, env__game="Acrobot-v1")
    with pytest.raises(Refused, match=r"needs eval\.model_path"):
        evaluate(None)


def test_an_episode_that_ends_by_itself_is_played_out_and_a_cut_one_is_told(tmp_path, capsys):
    long = {"env__factory": f"{TOYS}:counting", "env__kwargs": {"length": 2300}}
    long |= {"data__total_transitions": 20, "eval__n_episodes": 1}
    ended = train(tmp_path, eval__max_episode_steps="auto", **long)
    assert (ended["final_score"], ended["cut_off"]) == (2300 * 2301 / 2, 0)
    assert "cut off" not in capsys.readouterr().out
    assert evaluate(tmp_path, eval__max_episode_steps=4) == 10
    assert "cut off at eval.max_episode_steps=4" in capsys.readouterr().out.splitlines()[-1]
    written = json.loads((tmp_path / "eval/eval.json").read_text())
    assert (written["cut_off"], written["max_episode_steps"]) == (1, 4)


def test_the_score_is_printed_though_it_cannot_be_written(cartpole, tmp_path, capsys):
    file = shutil.copy(cartpole / "agent.safetensors", tmp_path)
    (tmp_path / "eval").touch()
    with pytest.raises(RunFailed, match=r"could not be written.*eval\.save_path"):
        evaluate(file)
    assert capsys.readouterr().out.splitlines()[-1].startswith("Score ")


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_an_agent_refuses_what_is_not_finite_and_its_episode_goes_on(cartpole, bad):
    agent, expected = frugalzero.load_agent(cartpole), frugalzero.load_agent(cartpole)
    for call in (agent.act, agent.value):
        with pytest.raises(BadData, match="NaN or infinity"):
            call([0, bad, 0, 0])
    assert agent.value([0, 1, 0, 0]) == expected.value([0, 1, 0, 0])
