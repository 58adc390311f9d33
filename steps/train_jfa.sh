#!/usr/bin/env bash
# Trains a JFA model, final.jfa: V, then U, then d if asked, then the within-session subspace U_W (Vogt et al.).
# Stage 0 starts the model, and each EM pass is one more stage.
# usage: train_jfa.sh [options] <ubm-dir> <data> <jfa-dir>
speaker_rank=100     # columns of V; 0 gives ISV
session_rank=50      # columns of U; 0 for none
within_rank=0        # columns of U_W; the paper has 10
relevance=8          # d is what MAP adaptation with this relevance factor would use
held_out=0           # share of the speakers kept apart to train d by EM; the paper has 0.16
num_iters=6          # EM passes over each part
shrinkage=           # infer all factors jointly, with this prior variance, and train U before V; unset, as the paper
tied=false           # make U one bias for all Gaussians, as Matsui and Aikawa have
posterior_scale=     # below 1 spreads the posteriors; unset, that of --stats-dir, or 1
retrain=             # any of "speaker session within": keep all else of the JFA model in <ubm-dir>
stats_dir=           # the data's statistics, if already accumulated
utt2session=         # the sessions, if not the data directory's
boundaries=fixed:10  # within-session segments: fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER
within_frames=300000 # frames that train U_W
posteriors=          # rspecifier of frame posteriors to use in place of the UBM's
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
base=$1 data=$2 dir=$3
absolute base data dir stats_dir utt2session
whole_numbers speaker_rank session_rank within_rank num_iters
need "$base" "$data"
[ ! "$base" -ef "$dir" ] || die "$dir holds one of this step's inputs; give a new directory"
[[ $retrain =~ ^(speaker|session|within| )*$ ]] || die "--retrain takes speaker, session and within, not '$retrain'"
[[ -z $retrain || -f $base/final.jfa ]] || die "--retrain needs a JFA model in $base"
[[ -n $retrain || ! -f $base/final.jfa ]] || die "$base holds a JFA model; give its UBM's directory, or --retrain"

fresh=${retrain:-speaker session}
passes=()
add_passes() { for ((i = 0; i < num_iters; i++)); do passes+=("$1"); done; }
order=(speaker session)
if [ -n "$shrinkage" ]; then order=(session speaker); fi
for part in "${order[@]}"; do
  rank=${part}_rank
  if [[ $fresh == *$part* && ${!rank} -gt 0 ]]; then add_passes "$part"; fi
done
if [[ -z $retrain && $held_out == *[1-9]* ]]; then add_passes residual; fi

if [[ -z $stats_dir && ${#passes[@]} -gt 0 ]]; then
  stats_dir=$dir/stats
  "$steps/accumulate_stats.sh" "${parallel[@]}" --posteriors "$posteriors" --posterior-scale "$posterior_scale" \
    "$base" "$data" "$stats_dir"
fi

outputs=("$dir/final.jfa")
begin "$dir" "$base" "$data" "$stats_dir" "$utt2session"
if [ "$stage" -le 0 ]; then
  flags speaker_rank session_rank relevance held_out shrinkage posteriors posterior_scale stats_dir utt2session
  run_one init init-jfa "${flags[@]}" "--parts=$fresh" "$base" "$data" "$dir" "$dir/0.jfa"
fi
flags held_out utt2session
for ((pass = stage > 1 ? stage : 1; pass <= ${#passes[@]}; pass++)); do
  part=${passes[pass - 1]} model=$dir/$((pass - 1)).jfa
  run_all "accumulate.$pass" accumulate-jfa "${flags[@]}" "$part" "$model" "$data" "$stats_dir" "$dir/acc.JOB"
  parts "$dir/acc"
  run_one "update.$pass" update-jfa "--tied=$tied" "$part" "$model" "$dir/$pass.jfa" "${parts[@]}"
  rm "${parts[@]}"
done
if [[ $retrain == *within* || (-z $retrain && $within_rank -ne 0) ]]; then
  flags within_rank num_iters within_frames boundaries posteriors utt2session
  run_one within train-within "${flags[@]}" "$dir/${#passes[@]}.jfa" "$data" "$dir/final.jfa"
else
  mv "$dir/${#passes[@]}.jfa" "$dir/final.jfa"
fi
rm -f "$dir"/[0-9]*.jfa
finish
