# CartPole-v1, until an evaluation is perfect.
env:
  game: CartPole-v1
data:
  total_transitions: 10000
reanalyze:
  max_age: 300
# Lighter than the defaults, and tuned for the time to a perfect score.
rl:
  unroll_steps: 5
  td_steps: 20
  imagined_weight: 0.5
  curiosity: 0
optimizer:
  lr_decay_type: none
priority:
  use_priority: true
model:
  end_flag: false
mcts:
  num_simulations: 8
train:
  # With long TD targets alone, one seed in five settles for a cart that drifts off.
  value_target: max
  policy_target: candidates
  batch_size: 64
  reward_loss_coeff: 1
  value_loss_coeff: 0.5
  policy_gradient_scale: 1
  consistency_coeff: 2
  eval_interval: 250
  # Scores swing, and fewer episodes let a lucky snapshot end the run.
  eval_n_episode: 32
  stop_score: 500
