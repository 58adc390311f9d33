#!/usr/bin/env bash
# Reruns the study of Matsui and Aikawa, and writes <exp>/REPORT.md.
# The protocol needs audio, speakers enrolled on several sessions, and other speakers to be impostors.
# usage: reproduce_matsui.sh [options] <protocol> <exp>
synthetic_speakers=40 # in each of the three synthetic corpora that show what a session bias does
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
# shellcheck source=local/study.sh
. "$(dirname "$0")/study.sh"

sat prepare-matsui "$protocol" "$exp/protocol"
listed=$(sat list-conditions "$exp/protocol")
named() { cut -d ' ' -f 1 <<<"$listed" | { grep -E "$1" || true; } | tr '\n' ' '; }

lpcc=front_end=lpcc
cmn=cmn_window=100000000 # the whole utterance
define sm_pm sm_pm $lpcc
define sm_pm_cmn sm_pm $lpcc $cmn
define csm_cpm csm_cpm $lpcc
run "$exp/protocol" "$exp"

define sm_cpm sm_pm $lpcc compact_pool=true
define csm_pm csm_pm $lpcc
define sm20_pm sm_pm $lpcc speaker_gauss=20
define sm24_pm sm_pm $lpcc speaker_gauss=24
define csm_cpm_cmn csm_cpm $lpcc $cmn
run "$exp/protocol" "$exp" --conditions "$(named '^.$')"

for base in sm_pm csm_cpm; do
  define ${base}_mfcc $base
  define ${base}_hmm $base $lpcc num_states=4 speaker_gauss=4 pooled_gauss=16
done
run "$exp/protocol" "$exp" --conditions "$(named '^held-out')"

for biased in none all enrolment; do
  dir=$exp/synthetic-$biased
  "$recipe/local/prepare_protocol.sh" "${parallel[@]}" --synthetic-options \
    "--biased=$biased --train-speakers=1 --eval-speakers=$synthetic_speakers --sessions=4" "$dir/protocol"
  define sm_pm sm_pm $lpcc
  define csm_cpm csm_cpm $lpcc
  run "$dir/protocol" "$dir" --conditions multi1
done

sat report-matsui "$protocol" "$exp"
say "$exp/REPORT.md"
