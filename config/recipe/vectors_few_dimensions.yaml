# @package _global_
# Vectors, and continuous actions of up to four dimensions. The search pulls harder on each of
# so few, and would drive them to their bounds without the larger entropy bonus.
defaults: [vectors_continuous, _self_]

recipe: vectors_few_dimensions
train:
  entropy_coeff: 0.4
  final_entropy: null
  value_target: optimistic
model:
  min_std: 0.1
  act_embed_shape: 16
