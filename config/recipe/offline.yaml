# @package _global_
# Learning from a log alone. docs/logs-to-onnx.md gives the reasons.
defaults: [base, _self_]

recipe: offline
rl:
  discount: 0.995
  td_steps: 40
  imagined_weight: 0
  curiosity: 0
optimizer:
  weight_decay: 0.01
priority:
  prefer_recent: false
train:
  batch_size: 64
  reward_loss_coeff: 1
  value_loss_coeff: 0.5
  policy_loss_coeff: 3
  policy_gradient_scale: 1
  consistency_coeff: 0.5
  policy_target: candidates
mcts:
  max_reach: 1
  mean_candidate: false
  mirrored: false
reanalyze:
  max_age: 2000
model:
  reward_scale: null
  end_flag: false
  twin_values: false
  decoder: false
