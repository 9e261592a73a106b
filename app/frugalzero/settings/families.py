"""The network families, and the defaults that each lays over the schema's."""

from dataclasses import dataclass
from typing import Any, Literal

from frugalzero.settings.recipes import PLAIN


@dataclass(frozen=True)
class Family:
    network: Literal["compact", "state", "pixel"]
    warm_up: int  # transitions before the first update
    defaults: dict[str, Any]


# The authors' released settings.
_PAPER = PLAIN | {
    "rl.discount": 0.997,
    "rl.unroll_steps": 5,
    "rl.td_steps": 5,
    "rl.imagined_weight": 0.0,
    "optimizer.lr_warm_up": 0.01,
    "optimizer.lr_decay_type": "none",
    "train.batch_size": 256,
    "train.replay_ratio": 1.0,
    "train.offline_ratio": 0.2,
    "train.self_play_update_interval": 100,
    "train.reanalyze_update_interval": 200,
    "train.target_lag": True,
    "train.value_target": "mixed",
    "train.policy_target": "paper",
    "train.consistency_coeff": 2.0,
    "train.centre_consistency": False,
    "priority.use_priority": True,
    "priority.priority_prob_alpha": 1.0,
    "data.total_transitions": 100_000,
    "data.trajectory_size": 100,
    "mcts.max_reach": None,
    "mcts.inner_spread": 1.0,
    "reanalyze.max_age": 200,
    "model.min_std": 0.1,
    "model.projector": True,
    "model.value_prefix": False,
    "model.lstm_hidden_size": 512,
    "model.reward_scale": 1.0,
}
_PIXELS = {
    "env.image_based": True,
    "env.obs_shape": (3, 96, 96),
    "env.n_stack": 4,
    "optimizer.type": "SGD",
    "optimizer.lr": 0.2,
    "optimizer.weight_decay": 1e-4,
    "optimizer.lr_decay_steps": 100_000,
    "model.num_blocks": 1,
    "model.num_channels": 64,
}
_DMC = {
    "env.env": "DMC",
    "env.game": "cartpole_swingup",
    "mcts.num_simulations": 32,
    "model.reward_support.range": (-2.0, 2.0),
    "model.value_support.range": (-299.0, 299.0),
}
_ATARI = {
    "env.env": "Atari",
    "env.game": "Pong",
    "env.clip_reward": True,
    "env.episodic": True,
    "env.max_episode_steps": 3000,
    "train.consistency_coeff": 5.0,
    "train.start_use_mix_training_steps": 30_000,
    "train.mixed_value_threshold": 5000,
    "model.value_prefix": True,
    "model.reward_support.range": (-300.0, 300.0),
    "model.value_support.range": (-300.0, 300.0),
}
_STATE = {
    "optimizer.type": "Adam",
    "optimizer.lr": 3e-4,
    "optimizer.weight_decay": 2e-5,
    "train.entropy_coeff": 0.05,
    "model.num_blocks": 2,
    "model.hidden_shape": 128,
    "model.rep_net_shape": 256,
    "model.dyn_shape": 256,
    "model.act_embed_shape": 64,
    "model.rew_net_shape": (256, 256),
    "model.val_net_shape": (256, 256),
    "model.pi_net_shape": (256, 256),
    "model.use_bn": True,
}
_DMC_PIXELS = {"rl.discount": 0.99, "data.total_transitions": 200_000, "train.offline_ratio": 0.1}

FAMILIES = {
    "compact_agent": Family("compact", 400, {}),
    "atari_agent": Family("pixel", 2000, _PAPER | _PIXELS | _ATARI),
    "dmc_state_agent": Family("state", 2000, _PAPER | _DMC | _STATE),
    "dmc_image_agent": Family("pixel", 2000, _PAPER | _PIXELS | _DMC | _DMC_PIXELS),
}
