#!/usr/bin/env bash
usage="usage: dist_train.sh CONFIG PROCESSES [OPTIONS...]"
exec bash "$(dirname "$0")/launch.sh" pytorch train "${2:?$usage}" "$1" "${@:3}"
