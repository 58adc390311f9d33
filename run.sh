#!/usr/bin/env bash
# The recipe: from audio to verification scores and their error rates, in EXP/RESULTS.md.
# With no data given, it runs both papers' systems on a small synthetic corpus.
# For your own data, use --systems best.
#
# Stages: 0 corpus, 1 features, 2 background models, 3 enrolment, 4 scoring, 5 evaluation.
# A --config may also set any variable of local/*_system.sh, such as ubm_gauss=256.
# usage: run.sh [options]
protocol=    # a directory with data/, trials/ and conditions
train=       # or one condition, named eval: the background data directory,
enroll=      # the enrolment data directory,
test=        # the test data directory,
trials=      # and the trial list
corpus=      # or a corpus to make a protocol of: librispeech, folder or synthetic,
corpus_dir=  # and where it is; a folder may have --trials in VoxCeleb's form
exp=exp      # where everything is written
systems="sm_pm csm_pm csm_cpm jfa jfa_within" # from conf/systems/
system_dir=  # a directory of further NAME.conf files
conditions=  # those to run, separated by spaces; unset, all
stop_stage=5 # skip the work numbered above this
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/steps/lib.sh"
# shellcheck source=local/dispatch.sh
. "$steps/../local/dispatch.sh"
absolute protocol train enroll test trials corpus_dir exp system_dir
whole_numbers stop_stage
in_stage() { [[ $stage -le $1 && $1 -le $stop_stage ]]; }

if [[ -f $recipe/pyproject.toml && -z ${PYKALDI_SAT_PYTHON:-} ]]; then # a checkout sets itself up
  if [ -d "$recipe/.venv" ] || ! "$python" -I -c 'import pykaldi_sat' 2>/dev/null; then "$recipe/local/install.sh"; fi
  find_python
fi
if [ -z "$cmd" ]; then
  # shellcheck source=cmd.sh
  . "$recipe/cmd.sh"
  parallel=(--nj "$nj" --cmd "$train_cmd")
fi

read -ra names <<<"$systems"
[ ${#names[@]} -gt 0 ] || die "--systems names no system"
for name in "${names[@]}"; do system_config "$name"; done

for config in "${configs[@]}"; do [ "$config" = --config ] || check_names "$config"; done

own_data=$train$enroll$test
if [ -z "$corpus" ]; then own_data+=$trials; fi
[[ ${protocol:+1}${own_data:+1}${corpus:+1} != 11* ]] || die "give only one of --protocol, --corpus and --train"
[[ -z $corpus_dir || -n $corpus ]] || die "--corpus-dir needs --corpus librispeech or --corpus folder"
if [ -n "$own_data" ]; then
  [[ -n $train && -n $enroll && -n $test && -n $trials ]] || die "--train, --enroll, --test and --trials go together"
  protocol=$exp/protocol-eval
  "$recipe/local/link_protocol.sh" --stage "$stage" "$train" "$enroll" "$test" "$trials" "$protocol"
elif [ -z "$protocol" ]; then
  protocol=$exp/protocol-${corpus:=synthetic}
  if in_stage 0; then
    "$recipe/local/prepare_protocol.sh" "${parallel[@]}" --corpus "$corpus" --corpus-dir "$corpus_dir" \
      --trial-list "$trials" "$protocol"
  fi
fi
if [ -f "$protocol/synthetic" ]; then configs=(--config "$recipe/conf/synthetic.conf" "${configs[@]}"); fi

each_system() { for name in "${names[@]}"; do run_system "$1" "$name"; done; }

if in_stage 1; then each_system features; fi
if in_stage 2; then each_system train; fi
if in_stage 3; then each_system enroll; fi
if in_stage 4; then each_system score; fi
if in_stage 5; then
  listed=$(sat list-conditions "--conditions=$conditions" "$protocol")
  for name in "${names[@]}"; do
    while read -r condition _; do printf '%s\0' "$protocol/trials/$condition" "$exp/$name/$condition"; done <<<"$listed"
  done | xargs -0 -n 2 -P "$nj" "$steps/evaluate.sh" "${parallel[@]}"
  quietly summarise "--systems=$systems" "--conditions=$conditions" "$protocol" "$exp"
fi
