"""An edit of the torch code takes effect, since the fused code then steps aside."""

from dataclasses import replace

import pytest
import torch
from support import same, train
from updates import play, workload

from frugalzero.fused.objective import FusedObjective
from frugalzero.learning import objective, targets
from frugalzero.learning.learner import Learner
from frugalzero.model import compact
from frugalzero.search.latents import TorchLatents
from frugalzero.search.planner import make_planner


def unscaled(tensor, _):
    return tensor


def without_the_skip(self, latent, action):
    return self.top(self.change(torch.cat([latent, action], 1)))


def with_a_metric(*arguments, loss=objective.Objective._loss):
    found = loss(*arguments)
    return found._replace(metrics=found.metrics | {"my/metric": found.total})


EDITS = {
    "gradient": (objective, "_scale_gradient", unscaled),
    "target": (targets, "_imagined_step", lambda _, latent: torch.zeros(len(latent))),
    "metric": (objective.Objective, "_loss", with_a_metric),
    "forward": (compact._Dynamics, "forward", without_the_skip),
    "layer": (compact, "Activation", torch.nn.GELU),
}


@pytest.mark.parametrize("edit", EDITS)
def test_after_an_edit_updates_are_those_of_the_plain_objective(edit, monkeypatch):
    monkeypatch.setattr(*EDITS[edit])
    config, spec, batches = workload("compact")
    found, expected = (play(replace(config, fused=on), spec, batches) for on in (True, False))
    assert found[0] == expected[0]
    assert same(found[1], expected[1])


@pytest.mark.parametrize("edit", ["forward", "layer"])
def test_after_an_edit_of_the_network_searches_go_through_torch(edit, monkeypatch):
    monkeypatch.setattr(*EDITS[edit])
    config, spec, _ = workload("compact")
    assert isinstance(make_planner(config, spec, "cpu").latents, TorchLatents)


@pytest.mark.parametrize("seed", range(20))
def test_without_an_edit_the_fused_objective_is_taken(seed):
    changes = {"env.base_seed": seed, "model.num_blocks": seed % 3}
    config, spec, batches = workload("compact", **changes)
    learner = Learner(config, spec, "cpu")
    learner.update(batches[0])
    assert isinstance(learner._objective, FusedObjective)
    assert learner.fused_differs_in is None


def test_the_run_says_so_once_and_logs_a_new_metric_by_its_name(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(*EDITS["metric"])
    assert train(tmp_path)["path"] == "cpu, float32, eager"
    assert capsys.readouterr().out.count("differs from learning/objective.py in my/metric") == 1
    assert '"my/metric"' in (tmp_path / "metrics.jsonl").read_text()
