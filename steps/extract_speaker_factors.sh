#!/usr/bin/env bash
# Writes speaker factors as ivector.scp, spk_ivector.scp and num_utts.ark, for Kaldi's LDA and PLDA.
# usage: extract_speaker_factors.sh [options] <jfa-dir> <data> <dir>
stats_dir=  # the data's statistics, if already accumulated
boundaries= # fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER; unset, as the model was trained
posteriors= # rspecifier of frame posteriors to use in place of the UBM's
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
jfa_dir=$1 data=$2 dir=$3
absolute jfa_dir data dir stats_dir

outputs=("$dir/ivector.scp" "$dir/spk_ivector.scp" "$dir/num_utts.ark")
begin "$dir" "$jfa_dir"/{final.jfa,final.dubm,info.json} "$data" "$stats_dir"
flags "${option_names[@]}"
run_all extract extract-factors "${flags[@]}" "$jfa_dir" "$data" "ark,scp:$dir/ivector.JOB.ark,$dir/ivector.JOB.scp"
merge "$dir/ivector.scp" "$dir/ivector" .scp
run_one average average-factors "$data" "scp:$dir/ivector.scp" \
  "ark,scp:$dir/spk_ivector.ark,$dir/spk_ivector.scp" "$dir/num_utts.ark"
finish
