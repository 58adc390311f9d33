#!/usr/bin/env bash
# One action (features, train, crossfit, enroll or score) of a system of compact models, over a protocol's conditions.
# The defaults are those of Matsui and Aikawa, except for the front end. conf/systems/ holds what systems change.
# usage: compact_system.sh [options] <action> <protocol> <exp> <system>
conditions=        # those to run, separated by spaces; unset, all
front_end=mfcc     # conf/NAME.conf; LPC cepstra if the name starts with lpcc
vad=vad            # conf/NAME.conf
delta_order=0      # 0 for static features only
cmn_window=0       # frames in the window of mean normalisation; 0 for none
session_bias=true  # false gives conventional speaker models
compact_pool=false # true takes the session biases from the pooled model's data
speaker_gauss=16   # in each state
pooled_gauss=64    # in each state
num_states=1       # more than one makes HMMs
topology=ergodic   # or left-to-right
per=utterance      # what a test is: utterance, session or speaker
norm=none          # none, z, t, zt, s or as
cohort_seconds=10  # of speech in a cohort member
cohort_pieces=1    # cohort members from each session
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
# shellcheck source=local/system.sh
. "$(dirname "$0")/system.sh"

options delta_order cmn_window num_states topology
shape=("${options[@]}")
compact=$shared/compact-$speaker_gauss-$(digest "${shape[@]}")
models=$compact
if ! $session_bias; then models=$compact-no-bias; fi
pools=$shared/pooled-$pooled_gauss-$(digest "${shape[@]}")
if $compact_pool; then pools=$compact/pooled-$pooled_gauss; fi

# train_speakers SET DIR SESSION-BIAS
train_speakers() {
  step train_compact_models "${shape[@]}" --num-gauss "$speaker_gauss" --session-bias "$3" "$data/$1" "$2/$1"
}

# The paper pools the customers. Where that would let the pooled model hear the tests, it pools the background.
pool_of() {
  quietly choose-pool "$data/${enrolls[$1]}" "$data/${tests[$1]}" "$protocol/trials/${names[$1]}"
}

train_pool() {
  local biases=
  if $compact_pool; then
    train_speakers "$1" "$compact" true
    biases=$compact/$1
  fi
  step train_pooled_model "${shape[@]}" --num-gauss "$pooled_gauss" --compact-models "$biases" "$data/$1" "$pools/$1"
}

enrol() { train_speakers "$1" "$models" "$session_bias"; }

score() {
  local pool
  pool=$(pool_of "$1")
  step score_compact --per "$per" --norm "$norm" --cohort "$cohort" --cohort-dir "$models/${cohort##*/}" \
    "$models/${enrolls[$1]}" "$pools/$pool" "$data/${tests[$1]}" "$protocol/trials/${names[$1]}" \
    "$exp/$system/${names[$1]}"
}

case $action in
  features) make_features ;;
  train)
    link_models "$models"
    cut_cohort
    pooled=()
    for c in "${!names[@]}"; do pooled+=("$(pool_of "$c")"); done
    each train_pool "${pooled[@]}"
    ;;
  crossfit) crossfit ;;
  enroll)
    each enrol "${enrolls[@]}"
    if [ -n "$cohort" ]; then # where score_compact.sh will look for it
      step train_compact_models --like "$models/${enrolls[0]}" --per session "$cohort" "$models/${cohort##*/}/models"
    fi
    ;;
  score) each score "${!names[@]}" ;;
esac
