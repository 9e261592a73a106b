# @package _global_
# The paper's settings for DeepMind Control from states, as its authors released them.
defaults: [base, _self_]

recipe: dmc_state
agent_name: dmc_state_agent
env:
  env: DMC
  game: cartpole_swingup
rl:
  discount: 0.997
  unroll_steps: 5
  td_steps: 5
  imagined_weight: 0
  curiosity: 0
optimizer:
  type: Adam
  lr: 3.0e-4
  lr_warm_up: 0.01
  lr_decay_type: none
  weight_decay: 2.0e-5
priority:
  use_priority: true
  prefer_recent: false
  priority_prob_alpha: 1
  priority_prob_beta: 1
train:
  batch_size: 256
  replay_ratio: 1
  offline_ratio: 0.2
  self_play_update_interval: 100
  reanalyze_update_interval: 200
  target_lag: true
  reward_loss_coeff: 1
  value_loss_coeff: 0.5
  policy_loss_coeff: 1
  policy_gradient_scale: 1
  consistency_coeff: 2
  centre_consistency: false
  entropy_coeff: 0.05
  policy_target: paper
  max_grad_norm: 5
  value_target: mixed
data:
  total_transitions: 100000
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
  num_blocks: 2
  projector: true
  end_flag: false
  min_std: 0.1
  hidden_shape: 128
  rep_net_shape: 256
  dyn_shape: 256
  act_embed_shape: 64
  rew_net_shape: [256, 256]
  val_net_shape: [256, 256]
  pi_net_shape: [256, 256]
  use_bn: true
