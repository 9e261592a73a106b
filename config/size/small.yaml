# @package _global_
# About half the compute of the defaults.

train:
  batch_size: 48
  replay_ratio: 0.5
mcts:
  num_sampled_actions: 8
  num_simulations: 8
model:
  hidden_shape: 48
  rep_net_shape: 96
  dyn_shape: 96
  rew_net_shape: [96]
  val_net_shape: [96]
  pi_net_shape: [96]
