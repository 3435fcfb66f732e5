#!/usr/bin/env bash
usage="usage: slurm_train.sh PARTITION JOB_NAME CONFIG WORK_DIR [OPTIONS...]"
exec bash "$(dirname "$0")/launch.sh" slurm train "$1" "$2" "$3" --work-dir "${4:?$usage}" "${@:5}"
