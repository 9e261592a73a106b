# DeepMind Control from states, sized for one core.
env:
  env: DMC
  game: cartpole_swingup
rl:
  discount: 0.995
  imagined_weight: 0.3
  curiosity: 0
data:
  total_transitions: 50000
  persistence: 0.9
optimizer:
  lr: 2.5e-3
  weight_decay: 0.01
priority:
  prefer_recent: false
mcts:
  c_scale: 0.4
  std_magnification: 3
train:
  policy_target: candidates
  reward_loss_coeff: 1
  replay_ratio: 0.7
  final_entropy: null
  eval_n_episode: 4
model:
  min_std: 0.7
  decoder: false
  act_embed_shape: 16
  hidden_shape: 64
  rep_net_shape: 128
  dyn_shape: 128
  val_net_shape: [128]
  # A frame pays between 0 and 1, and a transition is two frames.
  reward_scale: 1
  raw_means: false
  reward_support:
    range: [0, 2]
    bins: 21
  value_support:
    range: [0, 220]
    bins: 51
