# @package _global_
# Images or grids, and continuous actions.
defaults: [base, _self_]

recipe: images_continuous
rl:
  td_steps: 3
  imagined_weight: 0.5
  curiosity: 0
optimizer:
  lr_decay_type: none
priority:
  use_priority: true
train:
  batch_size: 64
  value_loss_coeff: 0.5
  policy_gradient_scale: 1
  consistency_coeff: 2
  policy_target: candidates
mcts:
  max_reach: 1
  mean_candidate: false
  mirrored: false
  inner_spread: 1
model:
  min_std: 0.1
