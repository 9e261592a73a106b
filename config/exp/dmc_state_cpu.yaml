# DeepMind Control from states, on one core: the defaults, with bolder actions.
env:
  env: DMC
  game: cartpole_swingup
rl:
  discount: 0.995
data:
  total_transitions: 50000
  persistence: 0.8
reanalyze:
  max_age: 1200
mcts:
  c_scale: 0.4
  std_magnification: 3
train:
  final_entropy: null
  eval_n_episode: 4
optimizer:
  lr: 2e-3
model:
  min_std: 0.7
  # The usual widths, which the quadruped's 78 readings would double.
  hidden_shape: 64
  rep_net_shape: 128
  dyn_shape: 128
  val_net_shape: [128]
