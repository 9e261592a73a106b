# Beside settings.csv, which lists the keys and values of the three experiment files that the
# authors of EfficientZero V2 released: the keys that users bring from their main configuration.
augmentation: ['shift', 'intensity']
save_path: results/${env.env}/${env.game}/
tag: default
root_dir: ${hydra:run.dir}
debug: False
hydra:
  run:
    dir: ./outputs/${now:%H-%M-%S}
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
