"""The baselines that `algorithm` names, as the keys in which each differs from ours."""

from typing import Any

from frugalzero.settings.given import overlay

_PUCT = {
    "mcts.algorithm": "puct",
    "mcts.num_simulations": 50,
    "mcts.inner_spread": 1.0,
    "mcts.mirrored": False,
    "mcts.mean_candidate": False,
    "rl.imagined_weight": 0.0,
    "rl.curiosity": 0.0,
    "train.policy_target": "candidates",
    "model.decoder": False,
    "model.end_flag": False,
}
ALGORITHMS: dict[str, dict[str, Any]] = {
    "efficientzero_v2": {},
    # Ye et al. 2021: consistency, the value prefix, and shorter TD targets for older data.
    "efficientzero_v1": _PUCT | {"model.value_prefix": True, "train.value_target": "sarsa"},
    # Schrittwieser et al. 2020, with the reanalyzed search value as the target (2021).
    "muzero": _PUCT
    | {
        "model.value_prefix": False,
        "model.projector": False,
        "train.consistency_coeff": 0.0,
        "train.value_target": "search",
    },
}


def beneath(below: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    """What lies under a layer. One that names an algorithm has that algorithm's keys just there."""
    before, now = below.get("algorithm"), layer.get("algorithm")
    if now not in ALGORITHMS or now == before:
        return below
    others = ALGORITHMS.get(str(before), {})
    return overlay({k: value for k, value in below.items() if k not in others}, ALGORITHMS[now])
