#!/usr/bin/env bash
usage="usage: dist_test.sh CONFIG CHECKPOINT PROCESSES [OPTIONS...]"
# An empty CHECKPOINT is left out, for an ensemble.
exec bash "$(dirname "$0")/launch.sh" pytorch test "${3:?$usage}" "$1" ${2:+"$2"} "${@:4}"
