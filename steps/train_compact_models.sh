#!/usr/bin/env bash
# Trains a model for each speaker, with a bias for each session (Matsui and Aikawa, section 2).
# usage: train_compact_models.sh [options] <enroll-data> <model-dir>
tool=train-compact # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
