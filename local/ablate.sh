#!/usr/bin/env bash
# Takes one part at a time out of the best systems, and prints what that does to the EER, with 95% intervals.
# Each comparison is over all the protocol's conditions; compact_best takes only those of several sessions, if any.
# usage: ablate.sh [options] <protocol> <exp>
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
# shellcheck source=local/study.sh
. "$(dirname "$0")/study.sh"

# compare CONDITIONS: runs the systems defined since the last call, and compares each with the first.
compare() {
  local systems
  read -ra systems <<<"$defined"
  run "$protocol" "$exp" --conditions "$1"
  printf '\nOver %s:\n\n' "$1"
  sat compare "--conditions=$1" "$protocol" "$exp" "${systems[@]}"
}

conditions=$(cut -d ' ' -f 1 "$protocol/conditions" | xargs)

define best best
components=$(sed -n 's/^components="\(.*\)"$/\1/p' "$recipe/conf/systems/best.conf")
for part in $components; do define "no_$part" best "components=\"${components/$part/}\""; done
define no_qualities best qualities=false
define no_channels_in_calibration best shared_channels=0
compare "$conditions"

# The parts of a component are taken from one alone, which is much cheaper to vary.
define jfa_best jfa_best
define no_copies jfa_best copies=0
define no_u jfa_best session_rank=0
define with_v jfa_best speaker_rank=60
define with_within jfa_best within=true within_rank=20 boundaries=fixed:30
define dot_product jfa_best scoring=dot
define no_shrinkage jfa_best shrinkage=1
define sharp_posteriors jfa_best posterior_scale=1
define kaldi_front_end jfa_best front_end=mfcc vad=vad
compare "$conditions"

define compact_best compact_best
define plain_ubm compact_best compact_ubm=false
define test_bias_estimated compact_best scoring=dot
define no_bias compact_best session_rank=0
define free_u compact_best tied=false session_rank=40
multi=$(awk '$1 ~ /multi/ { printf "%s ", $1 }' "$protocol/conditions")
compare "${multi:-$conditions}"
