# @package _global_
# Vectors, and actions with factors and up to four continuous numbers. Exploring changes a whole
# choice, so the replay's actions say little of the policy's worth, and more is imagined.
defaults: [vectors_continuous, _self_]

recipe: vectors_factored
rl:
  imagined_weight: 0.8
