# DeepMind Control from states, sized for one core.
env:
  env: DMC
  game: cartpole_swingup
rl:
  discount: 0.995
data:
  total_transitions: 50000
optimizer:
  lr: 1.5e-3
train:
  batch_size: 96
  replay_ratio: 1.0
  consistency_coeff: 5
model:
  # A frame pays between 0 and 1, and a transition is two frames.
  reward_scale: 1
  reward_support:
    range: [0, 2]
    bins: 21
  value_support:
    range: [0, 220]
