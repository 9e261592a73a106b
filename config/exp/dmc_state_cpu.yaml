# DeepMind Control from states, sized for one core.
env:
  env: DMC
  game: cartpole_swingup
  n_skip: 2
rl:
  discount: 0.995
data:
  total_transitions: 50000
optimizer:
  lr: 1e-3
train:
  batch_size: 128
model:
  reward_scale: 1
  reward_support:
    range: [-2, 2]
  value_support:
    range: [-299, 299]
