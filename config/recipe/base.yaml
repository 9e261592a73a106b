# @package _global_
# Our own recipe, as it is for discrete actions. Every other recipe builds on it.
# docs/settings.md explains each key, and docs/algorithm.md gives the reasons.

augmentation: [shift, intensity]
env:
  n_stack: 1
rl:
  discount: 0.99
  unroll_steps: 3
  td_steps: 5
  imagined_weight: 0.8
  curiosity: 0.25
optimizer:
  type: AdamW
  lr: 0.002
  lr_warm_up: 0
  lr_decay_type: cosine
  lr_decay_steps: 300000
  weight_decay: 0.1
priority:
  use_priority: false
  prefer_recent: true
  priority_prob_alpha: 0.5
train:
  batch_size: 96
  replay_ratio: 0.75
  offline_ratio: 0
  self_play_update_interval: 60
  reanalyze_update_interval: 20
  target_lag: false
  averaging: 0
  reward_loss_coeff: 4
  value_loss_coeff: 1
  policy_loss_coeff: 1
  policy_gradient_scale: 0.1
  consistency_coeff: 5
  centre_consistency: true
  entropy_coeff: 0.005
  final_entropy: null
  policy_target: tempered
  value_target: td
  start_use_mix_training_steps: 40000
  mixed_value_threshold: 20000
data:
  trajectory_size: 25
mcts:
  max_reach: 2
  mean_candidate: true
  mirrored: true
  inner_spread: 0
  std_magnification: 1
  c_scale: 0.1
reanalyze:
  max_age: 600
model:
  reward_scale: running
  raw_means: true
  twin_values: true
  reward_support:
    bins: 51
  value_support:
    bins: 101
  decoder: true
  value_prefix: false
  lstm_hidden_size: 64
  num_blocks: 0
  projector: false
  end_flag: true
  min_std: 0.05
  hidden_shape: 64
  rep_net_shape: 128
  dyn_shape: 128
  act_embed_shape: 16
  rew_net_shape: [128]
  val_net_shape: [128]
  pi_net_shape: [128]
  use_bn: false
  num_channels: 32
