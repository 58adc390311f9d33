#!/usr/bin/env bash
# Learns to turn scores into calibrated log likelihood ratios, and writes final.fusion. Give one score file to
# calibrate and several to fuse, ours or any in Kaldi's form. Never train it on the trials that will be evaluated.
# usage: train_fusion.sh [options] <trials> <fusion-dir> <scores>...
tool=train-fusion # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
