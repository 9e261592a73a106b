# @package _global_
# Vectors, and continuous actions of five or more dimensions.
defaults: [base, _self_]

recipe: vectors_continuous
rl:
  td_steps: 3
train:
  final_entropy: -1
mcts:
  c_scale: 0.4
model:
  act_embed_shape: 64
