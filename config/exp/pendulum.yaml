# Pendulum-v1: a continuous action.
env:
  game: Pendulum-v1
data:
  total_transitions: 10000
