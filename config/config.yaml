# Hydra's own settings. The defaults of learning are in recipe/, the baselines in algorithm/, and
# experiment files in exp/. `python main.py --cfg job` prints what a run would use.
defaults:
  - keys
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

exp_config: null

hydra:
  # A run writes to its run folder alone.
  output_subdir: null
  run:
    dir: .
  sweep:
    subdir: .
  job:
    name: frugalzero
    chdir: false
  # Shows a sweep's progress, and leaves the root logger to the job.
  hydra_logging:
    root: {}
    disable_existing_loggers: false
    handlers:
      console:
        class: logging.StreamHandler
        stream: ext://sys.stdout
    loggers:
      hydra: {level: INFO, handlers: [console], propagate: false}
      hydra_plugins: {level: INFO, handlers: [console], propagate: false}
