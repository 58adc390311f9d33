#!/usr/bin/env bash
# Learns to turn scores into calibrated log likelihood ratios, and writes final.fusion. Give one score file to
# calibrate and several to fuse, ours or any in Kaldi's form. Never train it on the trials that will be evaluated.
# usage: train_fusion.sh [options] <trials> <fusion-dir> <scores>...
prior=0.5      # the target prior at which calibration matters most
durations=true # let the weights follow the durations, if a score file has our tables of them beside it
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=steps/fusion.sh
. "$steps/fusion.sh"
trials=$1 dir=$2
absolute trials dir
score_files "${@:3}"

outputs=("$dir/final.fusion")
begin "$dir" "$trials" "${inputs[@]}"
flags prior durations
run_one train train-fusion "${flags[@]}" "$dir/final.fusion" "$trials" "${scores[@]}"
finish
