"""`make test-envs`: the manual's command for each outside package trains, briefly."""

import re
import shlex
import subprocess
import sys

import av
import pytest
from support import ROOT, arguments, rows, summary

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
