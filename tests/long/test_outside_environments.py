"""`make test-envs`: the manual's command for each outside package trains, and its tools work."""

import re
import shlex
import subprocess
import sys

import av
import pytest
from support import ROOT, arguments, rows, summary, train

import frugalzero

pytestmark = pytest.mark.outside

PACKAGES = ("minigrid", "minatar", "highway-env", "popgym", "gym-anytrading")
BRIEF = {"data.total_transitions": 300, "eval.n_episodes": 1, "train.eval_n_episode": 0}
BRIEF |= {"ray.single_process": True, "wandb.mode": "disabled", "log.log_interval": 25}


@pytest.mark.parametrize("package", PACKAGES)
def test_the_manuals_command_trains(tmp_path, package):
    manual = (ROOT / "docs/environments.md").read_text()
    (typed,) = re.findall(rf"^\| `{package}` \| `python main\.py (.+?)` \|", manual, re.M)
    values = arguments(BRIEF | {"save_path": tmp_path})
    subprocess.run([sys.executable, "main.py", *shlex.split(typed), *values], cwd=ROOT, check=True)
    ended = summary(tmp_path)
    assert (ended["status"], ended["updates"], ended["cut_off"]) == ("finished", 225, 0)
    first, *_, last = rows(tmp_path, "loss/total")
    assert last["loss/reward"] < first["loss/reward"]
    if package in ("minigrid", "minatar", "highway-env"):  # the others draw no frames
        with av.open(tmp_path / "recordings/final/episode_0.mp4") as video:
            assert next(video.decode(video=0)).to_ndarray(format="gray").max() > 100


def test_stable_baselines_evaluates_an_agent_as_it_would_its_own(tmp_path):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    train(tmp_path, env__n_stack=2, model__init_zero=False)
    agent, envs = frugalzero.load_agent(tmp_path), make_vec_env("CartPole-v1", 3, seed=7)
    scores, _ = evaluate_policy(agent, envs, 6, return_episode_rewards=True)
    by_hand = []
    for seed in (7, 8, 9):
        env = agent.make_env()
        for start in (seed, None):
            (observation, _), ends = env.reset(seed=start), ()
            agent.reset()
            by_hand.append(0)
            while not any(ends):
                observation, reward, *ends, _ = env.step(agent.act(observation))
                by_hand[-1] += reward
    assert sorted(scores) == sorted(by_hand)
