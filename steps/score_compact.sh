#!/usr/bin/env bash
# Scores trials by each speaker's likelihood over the pooled model's (Matsui and Aikawa, eq. 7).
# usage: score_compact.sh [options] <model-dir> <pooled-dir> <test-data> <trials> <score-dir>
per=utterance # what the second key of a trial names: utterance, session or speaker
utt2session=  # the test sessions, if not the data directory's
cohort=       # data directory whose sessions normalise the scores
norm=         # none, z, t, zt, s or as; unset, zt if there is a cohort
by_sex=true   # use only cohort members of the model's sex, if every side gives it
top=100       # closest members that adaptive s-norm keeps
cohort_dir=   # where the enrolled cohort is kept, so that several calls can share it
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=steps/scoring.sh
. "$steps/scoring.sh"
model_dir=$1 pooled_dir=$2 data=$3 trials=$4 dir=$5
absolute pooled_dir
check_cohort

if [ -n "$cohort" ]; then
  "$steps/train_compact_models.sh" "${parallel[@]}" --like "$model_dir" --per session "$cohort" "$cohort_models"
fi
command=(score-compact "$model_dir" "$pooled_dir")
score_trials "$pooled_dir"
