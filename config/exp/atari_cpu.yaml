# Atari 100k, sized for 2 cores: small grey frames, and the compact network.
env:
  env: Atari
  game: Pong
  gray_scale: true
  obs_shape: [1, 64, 64]
  clip_reward: true
  episodic: true
  max_episode_steps: 3000
rl:
  discount: 0.997
  td_steps: 10
data:
  total_transitions: 100000
reanalyze:
  max_age: 2000
optimizer:
  lr: 5e-4
train:
  replay_ratio: 0.5
  eval_n_episode: 4
  reanalyze_update_interval: 100
  self_play_update_interval: 100
model:
  hidden_shape: 128
  rep_net_shape: 256
  dyn_shape: 256
  reward_scale: 1
  reward_support:
    range: [-2, 2]
    scale: 0.2
  value_support:
    range: [-10, 10]
    scale: 0.2
