# CartPole-v1, until an evaluation is perfect.
env:
  game: CartPole-v1
data:
  total_transitions: 10000
reanalyze:
  max_age: 300
# With the defaults' quicker learning, about one seed in five settles for a cart that drifts off.
optimizer:
  lr: 1e-3
priority:
  priority_prob_alpha: 1
train:
  batch_size: 128
  centre_consistency: false
  consistency_coeff: 20
  eval_interval: 250
  # Scores swing, and fewer episodes let a lucky snapshot end the run.
  eval_n_episode: 32
  stop_score: 500
