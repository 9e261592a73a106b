# CartPole-v1, until an evaluation is perfect.
env:
  game: CartPole-v1
data:
  total_transitions: 10000
reanalyze:
  max_age: 300
train:
  eval_interval: 250
  eval_n_episode: 20
  stop_score: 500
