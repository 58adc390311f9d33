#!/usr/bin/env bash
# Trains a diagonal UBM, and writes it as Kaldi's final.dubm.
# usage: train_ubm.sh [options] <data> <num-gauss> <ubm-dir>
tool=train-ubm # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
