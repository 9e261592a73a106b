# @package _global_
# Ye et al. 2021: consistency, the value prefix, and shorter TD targets for older data.
defaults: [puct, _self_]

algorithm: efficientzero_v1
train:
  value_target: sarsa
model:
  value_prefix: true
