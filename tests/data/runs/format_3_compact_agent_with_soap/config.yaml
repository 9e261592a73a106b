format_version: 3
env:
  env: Gym
  game: Pendulum-v1
  factory: null
  kwargs: {}
  spec: null
  import_path: null
  instances: null
  real_time: false
  factored_actions: true
  base_seed: 0
  n_skip: 1
  n_stack: 1
  max_episode_steps: 10
  gray_scale: false
  image_based: false
  plain_rendering: false
  clip_reward: false
  episodic: false
  obs_shape: null
  profiles: false
rl:
  discount: 0.99
  unroll_steps: 3
  td_steps: 3
  auto_td_steps: 30000
  imagined_weight: 0.8
  curiosity: 0.25
optimizer:
  type: SOAP
  lr: 0.002
  lr_warm_up: 0.0
  lr_decay_type: cosine
  lr_decay_rate: 0.1
  lr_decay_steps: 300000
  weight_decay: 0.1
  momentum: 0.9
  factory: null
  kwargs: {}
priority:
  use_priority: false
  prefer_recent: true
  priority_prob_alpha: 0.5
  priority_prob_beta: 1.0
  min_prior: 1.0e-06
train:
  load_model_path: null
  batch_size: 4
  training_steps: null
  replay_ratio: 0.5
  offline_training_steps: null
  offline_ratio: 0.0
  start_transitions: 12
  warm_up: random
  stop_score: null
  eval_n_episode: 0
  eval_interval: 100
  self_play_update_interval: 60
  reanalyze_update_interval: 20
  target_lag: false
  averaging: 100
  save_ckpt_interval: 10000
  save_ckpt_seconds: 180.0
  mini_batch_size: 256
  reward_loss_coeff: 4.0
  value_loss_coeff: 1.0
  policy_loss_coeff: 1.0
  policy_gradient_scale: 0.1
  consistency_coeff: 5.0
  centre_consistency: true
  decoder_coeff: 10.0
  final_entropy: -0.25
  entropy_coeff: 0.005
  policy_target: tempered
  max_grad_norm: 5.0
  value_target: td
  start_use_mix_training_steps: 40000
  mixed_value_threshold: 20000
  compile: false
  precision: float32
data:
  total_transitions: 24
  dataset: null
  logged_transitions: 0
  save_as_dataset: false
  num_envs: 4
  buffer_size: 1000000
  top_transitions: null
  trajectory_size: 25
  persistence: 0.0
  sync: false
  env_processes: false
  storage: memory
  save_video: false
mcts:
  algorithm: gumbel
  num_simulations: 32
  num_top_actions: 16
  num_sampled_actions: 16
  std_magnification: 1.0
  max_reach: 2.0
  mean_candidate: true
  eval_factor: 1
  mirrored: true
  inner_spread: 0.0
  c_visit: 50.0
  c_scale: 0.1
  value_minmax_delta: 0.01
  c_init: 1.25
  c_base: 19652.0
  dirichlet_alpha: 0.3
  explore_frac: 0.25
  waves: true
reanalyze:
  max_age: 600
  searches_per_update: null
model:
  reward_support:
    range: null
    bins: 7
    transformed: false
    scale: 1.0
  value_support:
    range: null
    bins: 101
    transformed: false
    scale: 1.0
  reward_scale: running
  raw_means: true
  twin_values: true
  value_prefix: false
  lstm_hidden_size: 64
  lstm_horizon_len: 5
  num_blocks: 0
  init_zero: false
  projector: false
  patches: false
  standardise_grids: true
  decoder: true
  end_flag: true
  bonus_head: true
  memory: false
  periodic: false
  min_std: 0.05
  policy_action_num: 8
  random_action_num: 8
  hidden_shape: 8
  rep_net_shape: 8
  dyn_shape: 8
  act_embed_shape: 4
  rew_net_shape: [8]
  val_net_shape: [8]
  pi_net_shape: [8]
  proj_hid_shape: 512
  proj_shape: 128
  pred_hid_shape: 512
  pred_shape: 128
  use_bn: false
  num_channels: 32
  reduced_channels: 16
  fc_layers: [32]
  down_sample: true
  action_embedding_dim: 16
  projection_layers: [1024, 1024]
  projection_head_layers: [256, 1024]
actors:
  data_worker: 1
  batch_worker: 1
ddp:
  world_size: 1
  training_size: 1
  address: null
ray:
  single_process: true
  address: null
watchdog:
  startup_timeout: 600.0
  timeout: 30.0
  max_restarts: 3
wandb:
  mode: disabled
  project: frugalzero
  tag: null
log:
  log_interval: 100
  tensorboard: false
eval:
  n_episodes: 0
  extra_steps: 0
  baseline: null
  opponent: null
  max_episode_steps: 200
  model_path: null
  save_path: null
  videos: 0
  overlay: false
  verbose: 0
report:
  runs: results
encoder:
  factory: null
  kwargs: {}
network:
  factory: null
  kwargs: {}
loss:
  factory: null
  kwargs: {}
value_target:
  factory: null
  kwargs: {}
planner:
  factory: null
  kwargs: {}
callback:
  factory: null
  kwargs: {}
mode: train
resume: null
trust_code: false
algorithm: efficientzero_v2
recipe: continuous
agent_name: compact_agent
augmentation: [shift, intensity]
save_path: null
tag: run
device: cpu
threads: 1
