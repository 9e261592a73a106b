# @package _global_
# Vectors and discrete actions.
defaults: [base, _self_]

recipe: vectors_discrete
