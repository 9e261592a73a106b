# The paper's Atari agent, sized for two cores. docs/algorithm.md gives the reason for each setting.
agent_name: atari_agent
env:
  game: Boxing
  obs_shape: [1, 48, 48]
data:
  total_transitions: 50000
rl:
  discount: 0.994
optimizer:
  lr: 0.1
  lr_decay_steps: 50000
priority:
  use_priority: false
mcts:
  value_minmax_delta: 0.1
reanalyze:
  max_age: 1000
train:
  batch_size: 32
  precision: float32
model:
  num_channels: 16
  lstm_hidden_size: 64
  projection_layers: [128, 128]
  projection_head_layers: [64, 128]
