# @package _global_
# The paper's settings for Atari 100k, as its authors released them.
defaults: [base, _self_]

recipe: atari
agent_name: atari_agent
augmentation: [shift, intensity]
env:
  env: Atari
  game: Pong
  n_stack: 4
  max_episode_steps: 3000
  image_based: true
  clip_reward: true
  episodic: true
  obs_shape: [3, 96, 96]
rl:
  discount: 0.997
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
  offline_ratio: 0.2
  self_play_update_interval: 100
  reanalyze_update_interval: 200
  target_lag: true
  reward_loss_coeff: 1
  value_loss_coeff: 0.5
  policy_loss_coeff: 1
  policy_gradient_scale: 1
  consistency_coeff: 5
  centre_consistency: false
  policy_target: paper
  max_grad_norm: 5
  value_target: mixed
  start_use_mix_training_steps: 30000
  mixed_value_threshold: 5000
data:
  total_transitions: 100000
  trajectory_size: 100
mcts:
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
    range: [-300, 300]
    transformed: true
  value_support:
    bins: 51
    range: [-300, 300]
    transformed: true
  reward_scale: 1
  value_prefix: true
  lstm_hidden_size: 512
  num_blocks: 1
  projector: true
  end_flag: false
  min_std: 0.1
  num_channels: 64
