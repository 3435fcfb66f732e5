#!/usr/bin/env bash
# launch.sh COMMAND PROCESSES [ARGUMENTS...]: run a command under torchrun.
# Several nodes: set NNODES, NODE_RANK, MASTER_ADDR and PORT on each.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)

# An active environment wins over the one that `make setup` builds.
if [[ -z ${PYTHON:-} && -z ${VIRTUAL_ENV:-}${CONDA_PREFIX:-} && -x $tools/../.venv/bin/python ]]; then
    PYTHON=$tools/../.venv/bin/python
fi
exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    --nproc-per-node="$2" "$tools/$1.py" "${@:3}" --launcher pytorch
