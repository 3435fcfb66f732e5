#!/usr/bin/env bash
# launch.sh pytorch COMMAND PROCESSES [ARGUMENTS...]: run a command under torchrun.
#   Several nodes: set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
# launch.sh slurm COMMAND PARTITION JOB_NAME [ARGUMENTS...]: run it under srun.
#   Set GPUS (processes in all), GPUS_PER_NODE (0 for CPUs), CPUS_PER_TASK and SRUN_ARGS.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)

# An active environment wins over the one that `make setup` builds.
if [[ -z ${PYTHON:-} && -z ${VIRTUAL_ENV:-}${CONDA_PREFIX:-} && -x $tools/../.venv/bin/python ]]; then
    PYTHON=$tools/../.venv/bin/python
fi

if [[ $1 == pytorch ]]; then
    exec "${PYTHON:-python}" -m torch.distributed.run \
        --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" \
        --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
        --nproc-per-node="$3" "$tools/$2.py" "${@:4}" --launcher pytorch
fi

tasks=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((tasks < 8 ? tasks : 8))}
options=(--partition="$3" --job-name="$4" --ntasks="$tasks" --cpus-per-task="${CPUS_PER_TASK:-5}")
if ((per_node > 0)); then
    options+=(--gres="gpu:$per_node" --ntasks-per-node="$per_node")
fi
if [[ -n ${PORT:-} ]]; then
    export MASTER_PORT=$PORT
fi
# shellcheck disable=SC2086  # SRUN_ARGS is a list of options.
exec srun "${options[@]}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    "${PYTHON:-python}" -u "$tools/$2.py" "${@:5}" --launcher slurm
