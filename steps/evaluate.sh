#!/usr/bin/env bash
# Writes metrics.json and det.png beside the scores. Trials without labels are only counted.
# usage: evaluate.sh [options] <trials> <score-dir>
plot=true # draw the DET curve
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
trials=$1 dir=$2
absolute trials dir

outputs=("$dir/metrics.json" "$dir/det.png")
begin "$dir" "$trials" "$dir/scores"
run_one evaluate evaluate "--plot=$plot" "$trials" "$dir"
finish
