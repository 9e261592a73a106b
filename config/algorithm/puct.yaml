# @package _global_
# What both baselines share: MuZero's search, and none of our additions.

rl:
  imagined_weight: 0
  curiosity: 0
priority:
  prefer_recent: false
train:
  policy_target: candidates
  averaging: 0
  reward_loss_coeff: 1
mcts:
  algorithm: puct
  num_simulations: 50
  mean_candidate: false
  mirrored: false
  inner_spread: 1
  std_magnification: 3
model:
  decoder: false
  end_flag: false
  twin_values: false
