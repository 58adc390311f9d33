#!/usr/bin/env bash
# Scores trials by the dot product of a speaker's offset and a test's compensated statistics (Vogt et al.).
# usage: score_jfa.sh [options] <model-dir> <test-data> <trials> <score-dir>
per=utterance # what the second key of a trial names: utterance, session or speaker
utt2session=  # the test sessions, if not the data directory's
cohort=       # data directory whose sessions normalise the scores
norm=         # none, z, t, zt, s or as; unset, zt if there is a cohort
by_sex=true   # use only cohort members of the model's sex, if every side gives it
top=100       # closest members that adaptive s-norm keeps
cohort_dir=   # where the enrolled cohort is kept, so that several calls can share it
scoring='dot'      # dot as in the paper, cosine of the factors, or likelihood with x integrated out
stats_dir=         # the tests' statistics, if already accumulated
test_jfa=          # another JFA model, whose U compensates the tests
boundaries=        # fixed:FRAMES, spectral, ctm:FILE or ali:RSPECIFIER; unset, as the model was trained
posteriors=        # rspecifier of frame posteriors to use in place of the UBM's
cohort_stats=      # the cohort's statistics, if already accumulated
cohort_boundaries= # the cohort's boundaries; unset, --boundaries
cohort_posteriors= # the cohort's posteriors; unset, --posteriors
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=steps/scoring.sh
. "$steps/scoring.sh"
model_dir=$1 data=$2 trials=$3 dir=$4
absolute stats_dir test_jfa cohort_stats
check_cohort

if [ -n "$cohort" ]; then
  # Only the JFA model inside the speakers' directory matters here, so every enrolment set can share one cohort.
  if [ -z "$cohort_stats" ]; then
    cohort_stats=$cohort_dir/stats
    "$steps/accumulate_stats.sh" "${parallel[@]}" --boundaries "${cohort_boundaries:-$boundaries}" \
      --posteriors "${cohort_posteriors:-$posteriors}" "$model_dir" "$cohort" "$cohort_stats"
  fi
  "$steps/enroll_jfa.sh" "${parallel[@]}" --per session --stats-dir "$cohort_stats" "$model_dir" "$cohort" "$cohort_models"
fi
flags scoring stats_dir test_jfa cohort_stats boundaries posteriors
command=(score-jfa "${flags[@]}" "$model_dir")
score_trials "$stats_dir" "$test_jfa" "${cohort:+$cohort_stats}"
