#!/usr/bin/env bash
# Reruns the study of Vogt et al., and writes <exp>/REPORT.md.
# A protocol without the conditions full-full, 20-20, 10-10, full-20 and full-10 gets them by truncating its first.
# If it has a phones.ctm for all its audio, those boundaries are compared too.
# usage: reproduce_vogt.sh [options] <protocol> <exp>
variants=true  # also compare segmenters and ranks, and what the gains depend on; three times the work
channels=false # true compares the systems on all the protocol's conditions as they are, in place of the paper's tables
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
# shellcheck source=local/study.sh
. "$(dirname "$0")/study.sh"

if $channels; then
  for name in jfa jfa_matched jfa_within; do define $name $name; done
  define jfa_u0 jfa session_rank=0
  define within_40 jfa_within boundaries=fixed:40
  define within_centred jfa_within within_centred=true
  compare_on_channels jfa jfa_u0:jfa jfa_matched:jfa jfa_within:jfa within_40:jfa within_centred:jfa_within
  exit
fi

ctm=$protocol/phones.ctm
conditions="full-full 20-20 10-10 full-20 full-10"
if ! sat list-conditions "--conditions=$conditions" "$protocol" >/dev/null 2>&1; then
  listed=$(sat list-conditions "$protocol")
  read -r first enroll test <<<"$listed"
  source=$protocol protocol=$exp/protocol features=$exp/uncut/data/mfcc
  define jfa jfa
  run "$source" "$exp/uncut" --conditions "$first" --stop-stage 1
  mkdir -p "$protocol/trials"
  sat copy-data "$features/train" "$protocol/data/train"
  for side in enroll test; do
    sat copy-data "$features/${!side}" "$protocol/data/${side}_full"
  done
  for seconds in 20 10; do
    sat truncate-data --per=speaker "$features/$enroll" "$protocol/data/enroll_$seconds" $seconds
    sat truncate-data "$features/$test" "$protocol/data/test_$seconds" $seconds
  done
  for name in $conditions; do
    ln -sf "$source/trials/$first" "$protocol/trials/$name"
    echo "$name enroll_${name%-*} test_${name#*-}"
  done >"$protocol/conditions"
  for name in synthetic session2book; do
    if [ -f "$source/$name" ]; then cat "$source/$name" >"$protocol/$name"; fi
  done
elif sat list-conditions --conditions=10-2 "$protocol" >/dev/null 2>&1; then
  conditions+=" 10-2"
fi

for seconds in 2 4 8 15; do define "u_${seconds}s" jfa session_subspace=$seconds; done
run "$protocol" "$exp" --conditions "$conditions" --stop-stage 2

for name in jfa jfa_matched jfa_stacked jfa_within; do define $name $name; done
define jfa_truncated jfa_matched matched_pieces=1
define jfa_u60 jfa session_rank=60
if $variants; then
  define jfa_u0 jfa session_rank=0
  define jfa_d_em jfa held_out=0.16
  define jfa_plain jfa cmn_window=0
  define within_plain jfa_within cmn_window=0
  define jfa_raw jfa norm=none
  define within_raw jfa_within norm=none
  for rank in 5 20; do define within_rank$rank jfa_within within_rank=$rank; done
  define within_40 jfa_within boundaries=fixed:40
  define within_centred jfa_within within_centred=true
  define within_spectral jfa_within boundaries=spectral
  if [ -f "$ctm" ]; then define within_ctm jfa_within "boundaries=ctm:$(printf %q "$ctm")"; fi
fi
run "$protocol" "$exp" --conditions "$conditions"

sat report-vogt "--variants=$variants" "--conditions=$conditions" "$protocol" "$exp"
say "$exp/REPORT.md"
