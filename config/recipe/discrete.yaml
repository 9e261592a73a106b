# @package _global_
# Actions that the search can list.
defaults: [base, _self_]

recipe: discrete
