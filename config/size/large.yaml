# @package _global_
# Four to five times the compute of the defaults.

optimizer:
  lr: 1.5e-3
train:
  batch_size: 128
  replay_ratio: 1.5
mcts:
  num_simulations: 48
model:
  hidden_shape: 128
  rep_net_shape: 256
  dyn_shape: 256
  rew_net_shape: [256]
  val_net_shape: [256]
  pi_net_shape: [256]
