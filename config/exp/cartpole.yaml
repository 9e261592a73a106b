# CartPole-v1, until an evaluation is perfect.
env:
  game: CartPole-v1
data:
  total_transitions: 10000
reanalyze:
  max_age: 300
# Long TD targets alone keep valuing the replay's old, poor actions, and some seeds then settle for
# a cart that drifts off. The imagined step and the search value know the present policy.
rl:
  imagined_weight: 0.5
train:
  value_target: max
  eval_interval: 250
  # Scores swing, and fewer episodes let a lucky snapshot end the run.
  eval_n_episode: 32
  stop_score: 500
