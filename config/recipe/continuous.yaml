# @package _global_
# Actions that are continuous or have factors.
defaults: [base, _self_]

recipe: continuous
rl:
  td_steps: 3
optimizer:
  type: SOAP
train:
  averaging: 100
  final_entropy: -0.25
model:
  act_embed_shape: 64
