# The paper's Atari agent, sized for two cores: narrower networks, small grey frames, a small batch.
agent_name: atari_agent
env:
  game: Breakout
  obs_shape: [1, 48, 48]
data:
  total_transitions: 50000
optimizer:
  lr_decay_steps: 50000
reanalyze:
  max_age: 1000
train:
  batch_size: 32
model:
  num_channels: 32
  lstm_hidden_size: 64
  projection_layers: [128, 128]
  projection_head_layers: [64, 128]
