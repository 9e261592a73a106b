# @package _global_
# Atari 100k, in the layout of the authors' experiment files.
agent_name: atari_agent
augmentation: ['shift', 'intensity']
save_path: results
tag: Atari
root_dir: ${hydra:run.dir}
debug: False

hydra:
  run:
    dir: ./outputs/${now:%H-%M-%S}

env:
  env: Atari
  game: Asterix
  n_skip: 4
  n_stack: 4
  max_episode_steps: 3000
  gray_scale: False
  image_based: True
  clip_reward: True
  episodic: True
  obs_shape: [3, 96, 96]
  base_seed: 0

rl:
  discount: 0.997
  unroll_steps: 5
  td_steps: 5
  auto_td_steps: 3e4
  td_lambda: 0.95

optimizer:
  type: SGD
  lr: 0.2
  weight_decay: 1e-4
  lr_decay_steps: 100000
  momentum: 0.9
  lr_warm_up: 0.01
  lr_decay_type: none
  lr_decay_rate: 0.1

priority:
  use_priority: True
  priority_prob_alpha: 1.0
  priority_prob_beta: 1.0
  min_prior: 1e-6

train:
  training_steps: 100000
  consistency_coeff: 5.0
  entropy_coeff: 0.05
  start_use_mix_training_steps: 3e4
  mixed_value_threshold: 5e3
  load_model_path: ''
  batch_size: 256
  mini_batch_size: 256
  offline_training_steps: 20000
  start_transitions: 2000
  eval_n_episode: 10
  eval_interval: 5000
  self_play_update_interval: 100
  reanalyze_update_interval: 200
  save_ckpt_interval: 10000
  reward_loss_coeff: 1.0
  value_loss_coeff: 0.5
  policy_loss_coeff: 1.0
  max_grad_norm: 5
  value_target: 'mixed'
  change_temperature: False
  decorrelation_coeff: 0.01
  off_diag_coeff: 5e-3
  IQL_weight: 0.5
  periodic_reset: False
  value_reanalyze: False
  path_consistency: False
  use_decorrelation: False
  value_policy_detach: False
  optimal_Q: False
  use_IQL: False
  v_num: 1
  reanalyze_ratio: 1.0

data:
  total_transitions: 100000
  num_envs: 4
  buffer_size: 1000000
  top_transitions: 2e5
  trajectory_size: 100
  save_video: False
  save_as_dataset: False

mcts:
  num_simulations: 16
  num_top_actions: 4
  num_sampled_actions: 4
  std_magnification: 3
  c_visit: 50
  c_scale: 0.1
  value_minmax_delta: 0.01
  language: cython
  vis: ['print']
  c_base: 19652
  c_init: 1.25
  dirichlet_alpha: 0.3
  explore_frac: 0.25
  use_gumbel: True
  use_mppi: False
  mpc_horizon: 1

model:
  num_blocks: 1
  num_channels: 64
  reduced_channels: 16
  fc_layers: [32]
  down_sample: True
  action_embedding_dim: 16
  projection_layers: [1024, 1024]
  prjection_head_layers: [256, 1024]
  value_prefix: True
  reward_support:
    range: [-300, 300]
    scale: 1
    bins: 51
    type: support
  value_support:
    range: [-300, 300]
    scale: 1
    bins: 51
    type: support
  lstm_hidden_size: 512
  lstm_horizon_len: 5
  init_zero: True
  GAE_max_steps: 15
  value_ensumble: 1
  noisy_net: False
  state_norm: False
  use_p_norm: False
  action_embedding: True
  value_target: bootstrapped
  policy_loss_type: reanalyze
  block_type: resnet
  dynamic_type: None

actors:
  data_worker: 1
  batch_worker: 8

wandb:
  project: ez-v2
  tag: Atari

ddp:
  world_size: 1
  training_size: 1
  address: '127.0.0.1'

ray:
  single_process: False

log:
  log_interval: 1000
  log_smos: False

eval:
  verbose: 0
  n_episodes: 10
  model_path: ''
  save_path: ./eval
  model_path_new: ''
  compare_value: False
  analysis_value: False
