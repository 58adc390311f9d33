#!/usr/bin/env bash
# Writes calibrated log likelihood ratios from score files, given in the order that the fusion was trained on.
# usage: apply_fusion.sh [options] <fusion-dir> <trials> <score-dir> <scores>...
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=steps/fusion.sh
. "$steps/fusion.sh"
model=$1/final.fusion trials=$2 dir=$3
absolute model trials dir
score_files "${@:4}"
for file in "${scores[@]}"; do [ ! "$file" -ef "$dir/scores" ] || die "$file would be overwritten; give a new <score-dir>"; done

outputs=("$dir/scores")
begin "$dir" "$model" "$trials" "${inputs[@]}"
rm -f "$dir/metrics.json" "$dir/det.png"
run_one apply apply-fusion "$model" "$trials" "$dir/scores" "${scores[@]}"
finish
