"""`env.instances` and `env.real_time`, on a rig that keeps a diary."""

import re
import shlex
import signal

import pytest
from launching import small
from support import ROOT, evaluate, resume, rows, summary, train

from frugalzero.commands import run_job
from frugalzero.errors import Refused, RunFailed
from frugalzero.settings.loading import read_settings

PLANTS = ROOT / "tests" / "toy_plants.py"
CONTROLLER = f"{PLANTS}:follow_the_cue"
WHOLE_EPISODES = r"make (reset )+(((step|miss) ){5}(reset )?)+close "


class Diary:
    def __init__(self, folder):
        self.file, self.run = folder / "diary", folder / "run"

    def settings(self, **kwargs):
        own = {"diary": str(self.file), **kwargs}
        return {"env__factory": f"{PLANTS}:Rig", "env__kwargs": own, "train__eval_interval": 10}

    @property
    def lines(self):
        return [x.split() for x in self.file.read_text().splitlines()] if self.file.exists() else []

    def calls(self):
        """Since the last time."""
        lines = self.lines
        self.file.unlink()
        assert len({process for _, process, _ in lines}) == 1
        return "".join(f"{call} " for call, *_ in lines)


@pytest.fixture
def diary(tmp_path):
    return Diary(tmp_path)


def test_one_instance_is_made_once_and_shared_between_episodes_in_every_mode(diary):
    train(diary.run, env__instances=1, data__save_as_dataset=True, **diary.settings())
    assert re.fullmatch(WHOLE_EPISODES, diary.calls())
    assert len(rows(diary.run, "eval/score")) >= 2 and len(rows(diary.run, "train/return")) == 24
    for mode in ("eval", "export"):
        evaluate(diary.run, mode=mode)
        assert re.fullmatch(WHOLE_EPISODES, diary.calls())


def test_a_resume_replays_nothing(diary):
    quiet = {"train__eval_n_episode": 0, "eval__n_episodes": 0, "data__total_transitions": 43}
    train(diary.run, env__instances=1, **diary.settings() | quiet)
    diary.calls()
    resume(diary.run, data__total_transitions=53)
    assert len(re.findall("step|miss", diary.calls())) == 10


def test_a_second_copy_that_fails_names_the_key(diary):
    with pytest.raises(RunFailed, match=r"env\.instances=1"):
        train(diary.run, **diary.settings())


def test_the_final_evaluation_gets_the_only_copy_without_the_key(diary):
    counts = {"data__num_envs": 1, "train__eval_n_episode": 0, "eval__n_episodes": 1}
    assert train(diary.run, **diary.settings(), **counts)["final_score"] is not None


def test_the_controller_drives_the_warm_up_and_stands_beside_the_score(diary, capsys):
    own = {"eval__baseline": CONTROLLER, "train__warm_up": "baseline"}
    final = train(diary.run, env__instances=1, **diary.settings() | own)["final"]
    assert "miss" not in diary.calls().split()[:70]
    assert final["baseline/score"] == 5 and final["baseline/gain"] == final["score"] - 5
    assert "random/score" not in final and "Your controller scores 5" in capsys.readouterr().out
    first = rows(diary.run, "train/return")[0]
    assert (first["train/success"], first["train/info/cost/sum"]) == (1, 10)
    assert (final["info/cost/mean"], final["success"]) == (2, final["scores"].count(5) / 2)


def test_a_faulty_controller_is_refused_before_the_run(diary, tmp_path):
    (tmp_path / "wrong.py").write_text("def act(observation): return 7")
    with pytest.raises(Refused, match=r"eval.baseline.*action is 7"):
        train(diary.run, eval__baseline=f"{tmp_path}/wrong.py:act", **diary.settings())


def test_in_real_time_all_updates_are_made_up_and_the_latency_is_logged(diary):
    found = train(diary.run, env__real_time=True, **diary.settings(delay=0.01))
    assert (found["transitions"], found["updates"]) == (120, 30)
    assert re.fullmatch(WHOLE_EPISODES, diary.calls())
    (row,) = rows(diary.run, "latency/max_ms")
    assert 0 < row["latency/median_ms"] <= row["latency/max_ms"]


def test_a_failure_closes_the_rig_before_the_run_is_saved(diary):
    settings = diary.settings(break_at=100)  # an evaluation would take some of those steps
    with pytest.raises(RunFailed, match="the belt has torn"):
        train(diary.run, env__real_time=True, train__eval_n_episode=0, **settings)
    call, _, closed = diary.lines[-1]
    assert call == "close" and float(closed) < (diary.run / "summary.json").stat().st_mtime
    assert summary(diary.run)["transitions"] >= 75


@pytest.mark.chaos
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_rig_is_closed_however_the_driver_ends(diary, launch, number):
    own = {"env__real_time": True, "data__total_transitions": 100_000, "ray__single_process": True}
    run = launch(diary.run, small(diary.run, **diary.settings(delay=0.002), **own))
    run.until(lambda: len(diary.lines) > 100)
    run.driver.send_signal(number)
    assert run.end() == (143 if number == signal.SIGTERM else -number), run.output
    assert diary.calls().count("close") == 1


@pytest.mark.chaos
def test_under_ray_it_is_made_once_though_its_worker_is_restarted(diary, launch):
    own = {"env__instances": 1, "model__memory": True}
    run = launch(diary.run, small(diary.run, **diary.settings(break_at=33), **own))
    assert run.end() == 0, run.output
    calls = diary.calls()
    assert "Restarting it" in run.output and calls.count("make") == calls.count("close") == 1
    assert summary(diary.run)["transitions"] == 120


def test_the_commands_of_the_page_on_a_plant_run(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^python main.py (.*)", (ROOT / "docs/plant.md").read_text(), re.M)
    for command in commands:
        words = shlex.split(command.replace("=3000", "=100").replace("=0.02", "=0.001"))
        brief = ["ray.single_process=true", "wandb.mode=disabled", "train.replay_ratio=0.1"]
        run_job(read_settings(None, words + brief * ("mode=" not in command)), None)
    assert "baseline/gain_low" in summary(tmp_path / "results/tank")["final"]
    assert (tmp_path / "results/tank/export/policy.onnx").exists()
    assert rows(tmp_path / "results/live", "latency/max_ms")
