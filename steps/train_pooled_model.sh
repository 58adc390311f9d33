#!/usr/bin/env bash
# Trains the pooled model that normalises scores (Matsui and Aikawa, section 3).
# usage: train_pooled_model.sh [options] <data> <pooled-dir>
tool=train-pooled # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
