import dataclasses

import pytest

from frugalzero.settings.loading import read_settings
from frugalzero.settings.resolve import resolve
from frugalzero.settings.schema import flatten
from frugalzero.settings.text import dump
from frugalzero.spec import Part, Spec

AWKWARD = [
    "tag=007",
    "wandb.tag='None'",
    "wandb.project=${é}: #1",
    "env.factory=my env.py:make",
    "env.kwargs={a: '3e4', b: 1e-7, c: [null, 'nan', {d: 1e22}], '1': {}}",
    "augmentation=[]",
    "model.value_support.range=[-1e5, 0.1]",
]


@pytest.mark.parametrize(
    ("preset", "overrides", "spec"),
    [
        ("pendulum", AWKWARD, Spec((Part("vector", "vector", (3,)),), False, 1)),
        (
            "atari",
            ["mcts.num_top_actions=5"],
            Spec((Part("image", "image", (3, 96, 96)),), True, 6),
        ),
    ],
)
def test_a_dumped_config_repeats_the_experiment_in_a_new_folder(tmp_path, preset, overrides, spec):
    given = read_settings(preset, [*overrides, "device=cpu", "save_path=here", "resume=auto"])
    config = resolve(given.values, spec)
    path = tmp_path / "config.yaml"
    path.write_text(dump(flatten(config)), encoding="utf-8")
    again = resolve(read_settings(path, []).values, spec)
    assert again == dataclasses.replace(config, save_path=None, resume=None)
