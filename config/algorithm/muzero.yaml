# @package _global_
# Schrittwieser et al. 2020, with the reanalyzed search value as the target (2021).
defaults: [puct, _self_]

algorithm: muzero
train:
  consistency_coeff: 0
  value_target: search
model:
  value_prefix: false
  projector: false
