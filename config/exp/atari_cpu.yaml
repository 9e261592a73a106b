# Atari 100k, sized for one core. The compact network reads row and column profiles of grey frames.
env:
  env: Atari
  game: Pong
  obs_shape: [1, 28, 20]
  profiles: true
  n_stack: 2
  clip_reward: true
  episodic: true
  max_episode_steps: 3000
rl:
  discount: 0.995
  unroll_steps: 5
  td_steps: 8
  imagined_weight: 0
  curiosity: 0
data:
  total_transitions: 100000
  persistence: 0.9
reanalyze:
  max_age: 1500
optimizer:
  lr: 1e-3
  weight_decay: 0.1
priority:
  use_priority: true
  prefer_recent: false
train:
  policy_target: candidates
  batch_size: 64
  reward_loss_coeff: 1
  value_loss_coeff: 0.5
  policy_gradient_scale: 1
  consistency_coeff: 2
  eval_n_episode: 4
  self_play_update_interval: 100
mcts:
  num_top_actions: 6
model:
  decoder: true
  hidden_shape: 96
  rep_net_shape: 192
  dyn_shape: 192
  val_net_shape: [128]
  reward_scale: 1
  raw_means: false
  reward_support:
    transformed: false
    range: [-1, 1]
    bins: 3
  value_support:
    # All that clipped rewards can add up to under this discount.
    transformed: false
    range: [-51, 51]
    bins: 125
