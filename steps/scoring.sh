# shellcheck shell=bash disable=SC2154
# What score_jfa.sh and score_compact.sh share. It reads their variables.
# Stage 0 scores, and stage 1 merges and normalises.

check_cohort() {
  absolute model_dir data trials dir utt2session cohort cohort_dir
  need "$model_dir/speakers" "$data" "$trials" "$cohort"
  if [ -z "$norm" ]; then norm=${cohort:+zt}; fi
  : "${norm:=none}" "${cohort_dir:=$dir/cohort}"
  [[ $norm =~ ^(none|z|t|zt|s|as)$ ]] || die "--norm must be none, z, t, zt, s or as, not '$norm'"
  [[ $norm == none || -n $cohort ]] || die "--norm $norm needs a --cohort"
  if [ "$norm" = none ]; then cohort=; fi
  cohort_models=${cohort:+$cohort_dir/models}
}

# score_trials INPUT...: runs the array "command" over the trials. The inputs are those beyond the common ones.
score_trials() {
  outputs=("$dir/scores" "$dir/scores.raw")
  begin "$dir" "$model_dir" "$data" "$trials" "$utt2session" "$cohort" "$cohort_models" "$@"
  rm -f "$dir/metrics.json" "$dir/det.png"
  flags per utt2session norm cohort cohort_models by_sex top
  if [[ $stage -le 0 || $nj -eq 1 ]]; then run_all score "${command[@]}" "${flags[@]}" "$data" "$trials" "$dir"; fi
  if [ "$nj" -gt 1 ]; then # an only job merges its own scores
    run_one merge merge-scores "${flags[@]}" "--num-parts=$nj" "$model_dir" "$data" "$trials" "$dir"
  fi
  rm -f "$dir"/scores.[0-9]*.ark
  finish
}
