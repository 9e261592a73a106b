# wandb sweep examples/wandb_sweep.yaml, and then on each machine the `wandb agent` line it prints
program: main.py
method: random
metric: {name: final_score, goal: maximize}
parameters:
  exp_config: {value: cartpole}
  optimizer.lr: {values: [0.0005, 0.001, 0.002]}
  model.val_net_shape: {values: [[32], [64, 64]]}
