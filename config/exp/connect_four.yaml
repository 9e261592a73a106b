# Connect Four from PettingZoo, by self-play on one core.
env:
  game: connect_four_v3
data:
  total_transitions: 160000
  num_envs: 32
train:
  replay_ratio: 0.25
  batch_size: 128
  eval_n_episode: 32
reanalyze:
  max_age: 5000
mcts:
  num_top_actions: 7
  num_simulations: 32
  eval_factor: 8
model:
  hidden_shape: 128
  rep_net_shape: 256
  dyn_shape: 256
  num_channels: 64
