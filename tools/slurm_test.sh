#!/usr/bin/env bash
usage="usage: slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [OPTIONS...]"
# An empty CHECKPOINT is left out, for an ensemble.
exec bash "$(dirname "$0")/launch.sh" slurm test "$1" "$2" "${3:?$usage}" ${4:+"$4"} "${@:5}"
