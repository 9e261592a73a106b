# Atari 100k, sized for one core: tiny blurred frames, which the compact network reads as vectors.
env:
  env: Atari
  game: Pong
  obs_shape: [1, 24, 20]
  flatten_images: true
  n_stack: 2
  clip_reward: true
  episodic: true
  max_episode_steps: 3000
rl:
  discount: 0.995
  td_steps: 10
data:
  total_transitions: 100000
reanalyze:
  max_age: 1000
optimizer:
  lr: 1e-3
  weight_decay: 0.1
train:
  replay_ratio: 0.5
  start_transitions: 2000
  consistency_coeff: 5
  eval_n_episode: 4
  reanalyze_update_interval: 50
  self_play_update_interval: 100
model:
  hidden_shape: 96
  rep_net_shape: 192
  dyn_shape: 192
  reward_scale: 1
  reward_support:
    transformed: false
    range: [-1, 1]
    bins: 3
  value_support:
    transformed: false
    range: [-15, 15]
    bins: 61
