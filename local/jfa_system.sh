#!/usr/bin/env bash
# One action (features, train, crossfit, enroll or score) of a JFA system, over a protocol's conditions.
# The defaults are the baseline of Vogt et al. conf/systems/ holds what systems change.
# usage: jfa_system.sh [options] <action> <protocol> <exp> <system>
conditions=           # those to run, separated by spaces; unset, all
front_end=mfcc        # conf/NAME.conf; LPC cepstra if the name starts with lpcc
vad=vad               # conf/NAME.conf
delta_order=2         # 0 for static features only
cmn_window=300        # frames in the window of mean normalisation; 0 for none
voiced_cmn=false      # then subtract the mean of each utterance's voiced frames
compact_ubm=false     # train the UBM on frames less their session's bias
posterior_scale=1     # below 1 spreads the frame posteriors
ubm_gauss=512         # Gaussians in the UBM
speaker_rank=100      # columns of V
session_rank=50       # columns of U
relevance=8           # sets d
held_out=0            # share of the speakers kept apart to train d by EM
shrinkage=            # infer all factors jointly, with this prior variance; unset, as the paper
tied=false            # make U one bias for all Gaussians
piece_seconds=        # train on pieces of these lengths in turn, such as "4 8 15"; unset, on whole sessions
jfa_iters=6           # EM passes over each part
session_subspace=full # what U is trained on: full sessions, pieces of SECONDS, or each side's length (matched, stacked)
matched_pieces=0      # such pieces from each session; 0 for all, 1 to truncate as the paper does
within=false          # add within-session factors
within_rank=10        # columns of U_W
boundaries=fixed:10   # their segments: fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER, covering all the data
scoring='dot'         # dot, cosine or likelihood
per=utterance         # what a test is: utterance, session or speaker
norm=zt               # none, z, t, zt, s or as
by_sex=true           # use only cohort members of the model's sex, if every side gives it
cohort_seconds=10     # of speech in a cohort member
cohort_pieces=1       # cohort members from each session
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
# shellcheck source=local/system.sh
. "$(dirname "$0")/system.sh"
[[ $session_subspace =~ ^(full|matched|stacked|[0-9.]+)$ ]] ||
  die "session_subspace must be full, matched, stacked or a number of seconds"
[[ $within == false || $session_subspace == full ]] || die "within-session factors need session_subspace=full"

ubm=$shared/ubm-$ubm_gauss-$(digest "$delta_order" "$cmn_window" "$voiced_cmn" "$compact_ubm")
plain_stats=$ubm/stats-$posterior_scale
options speaker_rank session_rank relevance held_out shrinkage tied
training=("${options[@]}" --num-iters "$jfa_iters")
read -ra piece_lengths <<<"$piece_seconds"
background=$data/train
if [ -n "$piece_seconds" ]; then background=$shared/pieces-${piece_seconds// /-}; fi
baseline=$ubm/jfa-$speaker_rank-$session_rank-$(digest "${training[@]}" "$posterior_scale" "$piece_seconds")

# The final model, and where its statistics are kept: those without within-session factors need only the UBM.
jfa=$baseline stats=$plain_stats
if $within; then
  jfa=$baseline/within-$within_rank-$(digest "$boundaries")
  stats=$jfa/stats
fi

plain_stats_of() { step accumulate_stats --posterior-scale "$posterior_scale" "$ubm" "$1" "$plain_stats/${1##*/}"; }
stats_of() {
  if $within; then step accumulate_stats --boundaries "$boundaries" "$jfa" "$1" "$stats/${1##*/}"; else plain_stats_of "$1"; fi
}

matched() { if [ "$1" = full ]; then echo "$baseline"; else echo "$baseline/matched-${matched_pieces}x$1"; fi; }

# subspaces_of CONDITION: sets the lengths of its two sides, and the models that compensate them.
subspaces_of() {
  enroll_jfa=$jfa test_jfa=$jfa enroll_length=full test_length=full
  [ "$session_subspace" != full ] || return 0
  enroll_length=$session_subspace test_length=$session_subspace
  if [[ $session_subspace == [a-z]* ]]; then
    enroll_length=$(quietly choose-length "$data/train" "$data/${enrolls[$1]}")
    test_length=$(quietly choose-length "--per=$per" "$data/train" "$data/${tests[$1]}")
  fi
  enroll_jfa=$(matched "$enroll_length") test_jfa=$(matched "$test_length")
  if [[ $session_subspace == stacked && $enroll_length != "$test_length" ]]; then
    enroll_jfa=$baseline/stacked-${matched_pieces}x$enroll_length-$test_length test_jfa=$enroll_jfa
  fi
}

# As in the paper, the sessions that trained the baseline's U are cut, and V and d stay.
lengths_done=
train_matched() {
  [[ $1 != full && " $lengths_done " != *" $1 "* ]] || return 0
  lengths_done+=" $1"
  local pieces=$shared/train-${matched_pieces}x$1
  quietly cut-data "--max-pieces=$matched_pieces" --min-sessions=2 "$data/train" "$pieces" "$1"
  stats_of "$pieces"
  step train_jfa "${training[@]}" --retrain session --stats-dir "$plain_stats/${pieces##*/}" \
    "$baseline" "$pieces" "$(matched "$1")"
}

train_ubm() {
  options delta_order cmn_window
  if $compact_ubm; then
    step train_compact_models "${options[@]}" "$data/train" "$ubm/biases"
    step train_pooled_model --num-gauss "$ubm_gauss" --prune 0.01 --compact-models "$ubm/biases" "$data/train" "$ubm"
  else
    step train_ubm "${options[@]}" --voiced-cmn "$voiced_cmn" "$data/train" "$ubm_gauss" "$ubm"
  fi
}

train() {
  train_ubm
  if [ -n "$piece_seconds" ]; then quietly cut-data "$data/train" "$background" "${piece_lengths[@]}"; fi
  plain_stats_of "$background"
  step train_jfa "${training[@]}" --stats-dir "$plain_stats/${background##*/}" "$ubm" "$background" "$baseline"
  if $within; then
    step train_jfa --retrain within --within-rank "$within_rank" --num-iters "$jfa_iters" --boundaries "$boundaries" \
      "$baseline" "$data/train" "$jfa"
  fi
  for c in "${!names[@]}"; do
    subspaces_of "$c"
    train_matched "$enroll_length"
    train_matched "$test_length"
    if [[ $enroll_jfa == "$baseline"/stacked-* ]]; then
      step stack_jfa "$(matched "$enroll_length")" "$(matched "$test_length")" "$enroll_jfa"
    fi
  done
  link_models "$enroll_jfa"
  cut_cohort
  if [ -n "$cohort" ]; then stats_of "$cohort"; fi
}

stats_of_set() { stats_of "$data/$1"; }

# enrol MODEL/SET
enrol() { step enroll_jfa --stats-dir "$stats/${1##*/}" "${1%/*}" "$data/${1##*/}" "${1%/*}/models/${1##*/}"; }

# Exactly as score_jfa.sh would, so that those side by side all find it done.
enrol_cohort() {
  step enroll_jfa --per session --stats-dir "$stats/${cohort##*/}" "${1%/*}/models/${1##*/}" "$cohort" \
    "${1%/*}/${cohort##*/}/models"
}

score() {
  subspaces_of "$1"
  if [ "$test_jfa" = "$enroll_jfa" ]; then test_jfa=; fi
  step score_jfa --scoring "$scoring" --per "$per" --norm "$norm" --by-sex "$by_sex" --cohort "$cohort" \
    --cohort-dir "$enroll_jfa/${cohort##*/}" --cohort-stats "${cohort:+$stats/${cohort##*/}}" \
    --stats-dir "$stats/${tests[$1]}" --test-jfa "$test_jfa" \
    "$enroll_jfa/models/${enrolls[$1]}" "$data/${tests[$1]}" "$protocol/trials/${names[$1]}" "$exp/$system/${names[$1]}"
}

case $action in
  features) make_features ;;
  train) train ;;
  crossfit) crossfit ;;
  enroll)
    each stats_of_set "${enrolls[@]}"
    enrolments=()
    declare -A one_for_each_model
    for c in "${!names[@]}"; do
      subspaces_of "$c"
      enrolments+=("$enroll_jfa/${enrolls[c]}")
      one_for_each_model[$enroll_jfa]=$enroll_jfa/${enrolls[c]}
    done
    each enrol "${enrolments[@]}"
    if [ -n "$cohort" ]; then each enrol_cohort "${one_for_each_model[@]}"; fi
    ;;
  score)
    each stats_of_set "${tests[@]}"
    each score "${!names[@]}"
    ;;
esac
