"""How the defaults differ with the spaces, and offline. docs/algorithm.md gives the reasons."""

from typing import Any

from frugalzero.spec import Spec

# Without what our own recipe on vectors adds to the search and the loss.
PLAIN = {
    "rl.curiosity": 0.0,
    "train.value_loss_coeff": 0.5,
    "train.policy_gradient_scale": 1.0,
    "train.policy_target": "candidates",
    "mcts.c_scale": 0.1,
    "mcts.mirrored": False,
    "mcts.mean_candidate": False,
}
_LIGHT = PLAIN | {"train.batch_size": 64, "mcts.max_reach": 1.0}
_SPATIAL = _LIGHT | {
    "optimizer.lr_decay_type": "none",
    "priority.use_priority": True,
    "train.consistency_coeff": 2.0,
    "mcts.inner_spread": 1.0,
    "model.min_std": 0.1,
}
_PATCHES = {"env.n_stack": 2, "model.value_prefix": False, "augmentation": ()}
_OFFLINE = _LIGHT | {
    "rl.discount": 0.995,
    "rl.td_steps": 40,
    "rl.imagined_weight": 0.0,
    "train.policy_loss_coeff": 3.0,
    "train.consistency_coeff": 0.5,
    "reanalyze.max_age": 2000,
    "model.min_std": 0.05,
    "model.reward_scale": None,
}
# The search pulls harder on each of few dimensions, and would drive them to their bounds.
_FEW_DIMENSIONS = {"train.entropy_coeff": 0.4, "model.min_std": 0.1}
# By whether there are images or grids, and whether the actions are discrete.
_TARGETS = {
    (False, False): {"rl.td_steps": 3, "rl.imagined_weight": 0.3, "mcts.c_scale": 0.4},
    (False, True): {"rl.td_steps": 5, "rl.imagined_weight": 0.3, "mcts.c_scale": 0.1},
    (True, False): {"rl.td_steps": 3, "rl.imagined_weight": 0.5},
    (True, True): {"rl.td_steps": 20, "rl.imagined_weight": 0.0},
}


def is_spatial(spec: Spec) -> bool:
    return any(part.kind != "vector" for part in spec.parts)


def has_few_dimensions(spec: Spec) -> bool:
    return not spec.discrete and spec.action_size <= 4


def recipe(spec: Spec, offline: bool, ranks: int, patches: bool) -> dict[str, Any]:
    """`compact_agent` takes these for keys that were not given, and every family for an `auto`."""
    spatial = is_spatial(spec)
    values: dict[str, Any] = dict(_TARGETS[spatial, spec.discrete])
    if patches and spec.has("image"):
        values |= _PATCHES
    if ranks == 64:  # they could share the first release's batch
        values["train.batch_size"] = 64
    if offline or spatial:
        return values | (_OFFLINE if offline else _SPATIAL)
    return values | (_FEW_DIMENSIONS if has_few_dimensions(spec) else {})
