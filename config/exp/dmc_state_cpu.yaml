# DeepMind Control from states, sized for one core.
env:
  env: DMC
  game: cartpole_swingup
rl:
  discount: 0.995
  imagined_weight: 0.3
data:
  total_transitions: 50000
  persistence: 0.9
optimizer:
  lr: 2.5e-3
  lr_decay_type: cosine
train:
  batch_size: 96
  replay_ratio: 0.7
  value_loss_coeff: 1
  policy_gradient_scale: 0.1
  consistency_coeff: 5
  eval_n_episode: 4
priority:
  use_priority: false
mcts:
  num_simulations: 32
  num_sampled_actions: 16
  c_scale: 0.4
  max_reach: 2
  mirrored: true
  inner_spread: 0
  mean_candidate: true
  eval_factor: 8
model:
  policy_action_num: 8
  min_std: 0.7
  # A frame pays between 0 and 1, and a transition is two frames.
  reward_scale: 1
  reward_support:
    range: [0, 2]
    bins: 21
  value_support:
    range: [0, 220]
