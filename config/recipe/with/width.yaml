# @package _global_
# Added to our own recipes for more readings than the usual latent has numbers.

optimizer:
  lr: 1.5e-3
model:
  hidden_shape: 128
  rep_net_shape: 256
  dyn_shape: 256
  val_net_shape: [256]
