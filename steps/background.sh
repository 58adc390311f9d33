# shellcheck shell=bash disable=SC2154
# The EM loop that train_ubm.sh and train_pooled_model.sh share. It reads their variables.
# Stage 0 grows a model on a sample, and stage N is the Nth pass over all the data.

train_background() {
  local final=$dir/final.dubm source pass
  if [ "${num_states:-1}" != 1 ]; then final=$dir/final.hmm; fi
  whole_numbers num_iters
  if [ -n "${posteriors:-}" ]; then num_iters=1; fi
  outputs=("$dir/final.dubm" "$dir/final.hmm")
  option_names+=(num_gauss)
  begin "$dir" "$data/feats.scp" "$data/vad.scp" "$@"

  flags "${source_options[@]}" prune
  source=("${flags[@]}")
  if [ "$stage" -le 0 ]; then
    flags "${shape_options[@]}" delta_order delta_window cmn_window variance_floor init_frames init_iters
    run_one init init-gmm "${flags[@]}" "${source[@]}" "$data" "$dir" "$dir/0.mdl"
  fi
  for ((pass = stage > 1 ? stage : 1; pass <= num_iters; pass++)); do
    run_all "accumulate.$pass" accumulate-gmm "${source[@]}" "$data" "$dir" "$dir/$((pass - 1)).mdl" "$dir/acc.JOB"
    parts "$dir/acc"
    run_one "update.$pass" update-gmm "--variance-floor=$variance_floor" "$dir/$pass.mdl" "${parts[@]}"
    rm "${parts[@]}"
  done
  mv "$dir/$num_iters.mdl" "$final"
  rm -f "$dir"/[0-9]*.mdl
  finish
}
