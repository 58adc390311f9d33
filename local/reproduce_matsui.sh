#!/usr/bin/env bash
# Reruns the study of Matsui and Aikawa, and writes <exp>/REPORT.md.
# The protocol needs audio, speakers enrolled on several sessions, and other speakers to be impostors.
# usage: reproduce_matsui.sh [options] <protocol> <exp>
variants=true  # also try other features, HMMs and synthetic sessions, to see what the results depend on
channels=false # true compares the systems on all the protocol's conditions as they are, in place of the paper's tables
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
# shellcheck source=local/study.sh
. "$(dirname "$0")/study.sh"

cmn=cmn_window=100000000 # the whole utterance
if $channels; then
  for name in sm_pm csm_cpm csm_cpm_prior; do define $name $name; done
  define sm_pm_cmn sm_pm $cmn
  define sm_pm_prior sm_pm bias_prior=true
  compare_on_channels sm_pm sm_pm_cmn:sm_pm csm_cpm:sm_pm csm_cpm_prior:sm_pm sm_pm_prior:csm_cpm_prior
  exit
fi

sat prepare-matsui "$protocol" "$exp/protocol"
listed=$(sat list-conditions "$exp/protocol")
named() { cut -d ' ' -f 1 <<<"$listed" | grep -E "$1" | tr '\n' ' '; }

lpcc=front_end=lpcc
define sm_pm sm_pm $lpcc
define sm_pm_cmn sm_pm $lpcc $cmn
run "$exp/protocol" "$exp" --conditions "$(named '^.(-latest)?$')"

for name in csm_pm csm_cpm; do define $name $name $lpcc; done
define sm_cpm sm_pm $lpcc compact_pool=true
run "$exp/protocol" "$exp" --conditions "$(named '^.$')"

for size in 20 24; do define sm${size}_pm sm_pm $lpcc speaker_gauss=$size; done
define csm_cpm_cmn csm_cpm $lpcc $cmn
run "$exp/protocol" "$exp" --conditions "$(named '^[A-E]$')"

if $variants; then
  for base in sm_pm csm_cpm csm_cpm_prior; do
    define $base $base $lpcc
    define ${base}_mfcc $base
    define ${base}_hmm $base $lpcc num_states=4 speaker_gauss=4 pooled_gauss=16
  done
  run "$exp/protocol" "$exp" --conditions "$(named '^held-out')"

  for biased in none all enrolment balanced; do
    dir=$exp/synthetic-$biased
    sat prepare-protocol --biased=$biased --train-speakers=1 --eval-speakers=40 --sessions=4 --utterances=5 "$dir/protocol"
    for base in sm_pm csm_cpm csm_cpm_prior; do define $base $base $lpcc; done
    run "$dir/protocol" "$dir" --conditions multi1
  done
fi

sat report-matsui "--variants=$variants" "$protocol" "$exp"
say "$exp/REPORT.md"
