#!/usr/bin/env bash
# Writes each utterance's statistics to stats.scp. A JFA model with within-session factors compensates them.
# usage: accumulate_stats.sh [options] <ubm-or-jfa-dir> <data> <dir>
boundaries= # fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER; unset, as the JFA model was trained
posteriors= # rspecifier of frame posteriors to use in place of the UBM's
prune=0.025 # drop Gaussians below this share of a frame's best; 0 is exact
shortlist=true # when pruning, score each frame against a third of a UBM of 512 or more
posterior_scale= # below 1 spreads the posteriors; unset, as the JFA model was trained, or 1
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
model_dir=$1 data=$2 dir=$3
absolute model_dir data dir

outputs=("$dir/stats.scp")
inputs=()
for file in final.jfa info.json delta_opts; do
  if [ -f "$model_dir/$file" ]; then inputs+=("$model_dir/$file"); fi
done
begin "$dir" "$model_dir/final.dubm" "${inputs[@]}" "$data/feats.scp" "$data/vad.scp" "${boundaries:+$data}"
rm -f "$dir"/stats.[0-9]*.ark
flags "${option_names[@]}"
run_all stats accumulate-stats "${flags[@]}" "--record-in=$dir" "$model_dir" "$data" \
  "ark,scp:$dir/stats.JOB.ark,$dir/stats.JOB.scp"
merge "$dir/stats.scp" "$dir/stats" .scp
finish
