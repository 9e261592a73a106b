# DeepMind Control from pixels, sized for one core.
env:
  env: DMC
  game: cartpole_swingup
  image_based: true
  plain_rendering: true
  obs_shape: [1, 64, 64]
  n_skip: 4
rl:
  discount: 0.995
  td_steps: 5
  imagined_weight: 0
  curiosity: 0
data:
  total_transitions: 50000
  persistence: 0.8
optimizer:
  type: AdamW
  lr: 1.5e-3
  weight_decay: 0.01
priority:
  prefer_recent: false
train:
  replay_ratio: 0.7
  eval_n_episode: 4
  batch_size: 64
  policy_target: candidates
  averaging: 0
  reward_loss_coeff: 1
  consistency_coeff: 2
  final_entropy: null
  decoder_coeff: 3
mcts:
  c_scale: 0.4
  std_magnification: 3
model:
  act_embed_shape: 16
  hidden_shape: 96
  dyn_shape: 192
  min_std: 0.5
  # A frame pays between 0 and 1, and a transition is four frames.
  reward_scale: 1
  raw_means: false
  reward_support:
    range: [0, 4]
    bins: 21
  value_support:
    range: [0, 220]
    bins: 51
