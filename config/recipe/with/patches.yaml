# @package _global_
# Added to our own recipes for images that are read as thumbnails, in patches.

augmentation: []
env:
  n_stack: 2
model:
  value_prefix: false
