# @package _global_
# Games for two players.
defaults: [base, _self_]

recipe: games
rl:
  discount: 0.997
model:
  bonus_head: false
