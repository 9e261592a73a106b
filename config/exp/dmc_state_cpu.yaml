# DeepMind Control from states, sized for one core.
env:
  env: DMC
  game: cartpole_swingup
rl:
  discount: 0.995
data:
  total_transitions: 50000
  persistence: 0.9
optimizer:
  lr: 2.5e-3
  lr_decay_type: cosine
train:
  batch_size: 128
  replay_ratio: 0.75
  consistency_coeff: 5
  eval_n_episode: 4
mcts:
  num_simulations: 32
  num_sampled_actions: 16
  c_scale: 0.2
  mean_candidate: true
model:
  policy_action_num: 8
  min_std: 0.2
  # A frame pays between 0 and 1, and a transition is two frames.
  reward_scale: 1
  reward_support:
    range: [0, 2]
    bins: 21
  value_support:
    range: [0, 220]
