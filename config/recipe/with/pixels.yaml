# @package _global_
# Added to our own recipes for images that are read whole: by convolutions, or by your encoder.

env:
  n_stack: 4
model:
  value_prefix: true
