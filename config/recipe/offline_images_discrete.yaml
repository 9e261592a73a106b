# @package _global_
# A log of images or grids, with discrete actions.
defaults: [offline, _self_]

recipe: offline_images_discrete
rl:
  unroll_steps: 5
