#!/usr/bin/env bash
# Trains a whole system of conf/systems/, and writes it as one folder that needs neither the data nor conf/.
# 'pykaldi-sat settings' lists what --set and --config can change. Logs go to <system-dir>.work.
# usage: train_system.sh [options] <train-data> <system-dir>
tool=train-system # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
options=("--conf-dir=$conf" "${options[@]}")
run_tool "$@"
