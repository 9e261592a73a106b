# @package _global_
# Images or grids, and discrete actions.
defaults: [images_continuous, _self_]

recipe: images_discrete
rl:
  unroll_steps: 5
  td_steps: 20
  imagined_weight: 0
