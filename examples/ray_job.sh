#!/bin/sh
# One run as a job of the Ray cluster whose dashboard is at RAY_API_SERVER_ADDRESS. The working
# folder travels with it, so your environment and experiment files may lie there.
#     sh examples/ray_job.sh exp_config=dmc_state save_path=/shared/runs/walker resume=auto
exec ray job submit --working-dir . -- frugalzero "$@"
