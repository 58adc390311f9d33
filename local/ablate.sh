#!/usr/bin/env bash
# Takes one part at a time out of the best systems, and prints what that does to the EER, with 95% intervals.
# The protocol needs the conditions that --corpus librispeech makes.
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

define best best
define jfa_best jfa_best
define jfa_wide jfa_wide
define fixed_weights best durations=false
compare 'full-full 20-20 10-10 full-20 full-10 10-2'

define jfa_best jfa_best
define no_within jfa_best within=false
compare '10-10 10-2'

# The other parts are taken from the system without within-session factors, which is much cheaper to vary.
define no_within jfa_best within=false
define dot_product jfa_best within=false scoring=dot
define no_shrinkage jfa_best within=false shrinkage=1
define stepwise jfa_best within=false shrinkage=
define no_v jfa_best within=false speaker_rank=0
define whole_sessions jfa_best within=false piece_seconds=
define sharp_posteriors jfa_best within=false posterior_scale=1
define usual_vad jfa_best within=false vad=vad
define sliding_cmn jfa_best within=false cmn_window=300 voiced_cmn=false
compare '10-10 10-2'

define compact_best compact_best
define plain_ubm compact_best compact_ubm=false
define test_bias_estimated compact_best scoring=dot
define no_bias compact_best session_rank=0
define free_u compact_best tied=false session_rank=40
compare 'multi1 multi2 multi3'
