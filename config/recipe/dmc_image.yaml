# @package _global_
# The paper's settings for DeepMind Control from pixels, as its authors released them.
defaults: [base, _self_]

recipe: dmc_image
agent_name: dmc_image_agent
augmentation: [shift, intensity]
env:
  env: DMC
  game: cartpole_swingup
  n_stack: 4
  image_based: true
  obs_shape: [3, 96, 96]
rl:
  discount: 0.99
  unroll_steps: 5
  td_steps: 5
  imagined_weight: 0
  curiosity: 0
optimizer:
  type: SGD
  lr: 0.2
  lr_warm_up: 0.01
  lr_decay_type: none
  lr_decay_steps: 100000
  weight_decay: 1.0e-4
  momentum: 0.9
priority:
  use_priority: true
  prefer_recent: false
  priority_prob_alpha: 1
  priority_prob_beta: 1
train:
  batch_size: 256
  replay_ratio: 1
  offline_ratio: 0.1
  self_play_update_interval: 100
  reanalyze_update_interval: 200
  target_lag: true
  reward_loss_coeff: 1
  value_loss_coeff: 0.5
  policy_loss_coeff: 1
  policy_gradient_scale: 1
  consistency_coeff: 2
  centre_consistency: false
  policy_target: paper
  max_grad_norm: 5
  value_target: mixed
data:
  total_transitions: 200000
  trajectory_size: 100
mcts:
  num_simulations: 32
  max_reach: null
  mean_candidate: false
  mirrored: false
  inner_spread: 1
  std_magnification: 3
  c_visit: 50
  c_scale: 0.1
reanalyze:
  max_age: 200
model:
  raw_means: false
  twin_values: false
  decoder: false
  reward_support:
    range: [-2, 2]
    transformed: false
  value_support:
    bins: 51
    range: [-299, 299]
    transformed: false
  reward_scale: 1
  value_prefix: false
  lstm_hidden_size: 512
  num_blocks: 1
  projector: true
  end_flag: false
  min_std: 0.1
  num_channels: 64
