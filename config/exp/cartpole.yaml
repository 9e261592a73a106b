# CartPole-v1, until an evaluation is perfect.
env:
  game: CartPole-v1
rl:
  # Long TD targets alone value the replay's old actions, and can leave the cart drifting.
  imagined_weight: 0.5
data:
  total_transitions: 10000
reanalyze:
  max_age: 300
train:
  eval_interval: 250
  # Scores swing, and fewer episodes let a lucky snapshot end the run.
  eval_n_episode: 32
  stop_score: 500
