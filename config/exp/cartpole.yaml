# CartPole-v1, until an evaluation is perfect.
env:
  game: CartPole-v1
rl:
  # A cart that drifts fails hundreds of steps later, so the value must see that far.
  discount: 0.997
  td_steps: 50
data:
  total_transitions: 10000
reanalyze:
  max_age: 300
train:
  eval_interval: 250
  eval_n_episode: 20
  stop_score: 500
