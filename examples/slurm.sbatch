#!/bin/bash
# One run, on one node or several. Near its time limit it saves and requeues itself.
# With FrugalZero's environment active, and from a folder that all nodes share:
#     sbatch examples/slurm.sbatch exp_config=dmc_state
#SBATCH --job-name=frugalzero --ntasks-per-node=1 --exclusive --mem=0 --time=24:00:00
#SBATCH --requeue --open-mode=append --signal=B:USR1@120

run= nodes= stopping=
stop() { stopping=$1; [[ $run ]] && kill -TERM "$run"; }
trap 'stop "out of time"' USR1
trap 'stop terminated' TERM

start_ray() {
    # Without this file in its HOME, Ray probes the cloud providers' metadata addresses.
    mkdir -m 700 "$scratch" && echo '{}' >"$scratch/ray_bootstrap_config.yaml" || exit
    export FRUGALZERO_HOME=$HOME HOME=$scratch
    role=(--address="$RAY_ADDRESS")
    if ((SLURM_NODEID == 0)); then
        role=(--head --port="${RAY_ADDRESS##*:}" --include-dashboard=false --temp-dir="$scratch")
    fi
    exec ray start --block --num-cpus="$SLURM_CPUS_ON_NODE" "${role[@]}"
}

await_nodes='
import sys, time, ray
ray.init(log_to_driver=False)
while len(ray.nodes()) < int(sys.argv[1]):
    time.sleep(1)
'

address=null
if ((SLURM_JOB_NUM_NODES > 1)); then
    # Whoever reaches a Ray port can run code there, so each job has a token of its own.
    export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$(python -c 'import os; print(os.urandom(32).hex())')
    export RAY_ADDRESS=$(hostname):6379 RAY_USAGE_STATS_ENABLED=0 RAY_worker_niceness=0
    export scratch=/tmp/ray-$SLURM_JOB_ID-$RANDOM
    export -f start_ray
    srun --overlap bash -c start_ray &
    nodes=$!
    timeout 600 python -c "$await_nodes" "$SLURM_JOB_NUM_NODES" || exit
    address=auto
fi

status=143
if [[ ! $stopping ]]; then
    frugalzero save_path="results/slurm/$SLURM_JOB_ID" resume=auto ray.address=$address "$@" &
    run=$!
    while kill -0 "$run" 2>/dev/null; do wait "$run"; done  # a signal ends each wait
    wait "$run"
    status=$? run=
fi

if [[ $nodes ]]; then
    kill "$nodes"
    wait "$nodes"
    srun --overlap rm -rf "$scratch"
fi

# Slurm requeues a job that it pre-empts, but not one that runs out of time.
if [[ $stopping == "out of time" && $status == 143 ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
