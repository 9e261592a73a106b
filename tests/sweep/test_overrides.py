import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from frugalzero.errors import Refused
from frugalzero.sweep import overrides


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("0,-1,0.25", ["0", "-1", "0.25"]),
        ("007,1e3,0.10,true,nUll,SGD", ["007", "1e3", "0.10", "true", "nUll", "SGD"]),
        ("choice(~/é (1).yaml, a=b)", ["~/é (1).yaml", "a=b"]),
        ("${x,y},100%25,it's,a\\", ["${x,y}", "100%25", "it's", "a\\"]),
        ("[64],[128,128],'a,b'", ["[64]", "[128,128]", "'a,b'"]),
        ("range(0,3)", ["0", "1", "2"]),
    ],
)
def test_swept_values_pass_through_hydra_as_typed(text, values):
    override = OverridesParser.create().parse_override(overrides.to_hydra("tag", text))
    task = OmegaConf.create([f"tag={value}" for value in override.sweep_string_iterator()])
    jobs = [*map(overrides.from_hydra, task)]
    assert jobs == [f"tag={value}" for value in values]


@pytest.mark.parametrize("text", ["5", "[3,96,96]", "{a: 1, b: 2}", "'a,b'", "runs (1,2)"])
def test_commas_within_brackets_or_quotes_are_no_sweep(text):
    assert not overrides.is_swept(text)


@pytest.mark.parametrize(
    ("name", "text", "optimizing", "message"),
    [
        ("env.base_sed", "0,1", False, "Did you mean env.base_seed"),
        ("env.base_seed", "range(3,0)", False, "has no values"),
        ("env.base_seed", "range(a,b)", False, "is not a sweep"),
        ("optimizer.lr", "interval(0.1,1)", False, "needs hydra/sweeper=optuna"),
        ("rl.td_steps", "interval(1,5)", True, r"int\(interval\(1,5\)\)"),
    ],
)
def test_a_sweep_of_which_no_job_could_run_is_refused(name, text, optimizing, message):
    with pytest.raises(Refused, match=message):
        overrides.check_sweep(name, text, [], optimizing)


def test_one_bad_value_is_foretold_and_the_sweep_stands():
    (refusal,) = overrides.check_sweep("exp_config", "cartpole,pendulm", [], optimizing=False)
    assert "Did you mean pendulum?" in str(refusal)
