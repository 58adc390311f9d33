#!/usr/bin/env bash
# The recipe: from audio to trained systems, their scores, and error rates in EXP/RESULTS.md.
# With no data given, it runs on a small synthetic corpus. For your own data, use --systems best.
#
# Stages: 0 corpus, 1 features, 2 training, 3 enrolment, 4 scoring, 5 evaluation.
# 'pykaldi-sat settings' lists what --set can change. A --config may hold those settings too, but loses to a system's file.
# usage: run.sh [options]
protocol=    # a directory with data/, trials/ and conditions
train=       # or one condition, named eval: the background data directory,
enroll=      # the enrolment data directory,
test=        # the test data directory,
trials=      # and the trial list
corpus=      # or a corpus to make a protocol of: librispeech, folder or synthetic,
corpus_dir=  # and where it is; a folder may have --trials in VoxCeleb's form,
pattern=     # a pattern of its paths, if not {speaker}/{session}/*,
table=       # or a CSV or TSV with path, speaker, and optionally session and sex
exp=exp      # where everything is written
systems="sm_pm csm_pm csm_cpm csm_cpm_prior jfa jfa_within best" # from conf/systems/
system_dir=  # a directory of further NAME.conf files
set=()       # name=value, such as ubm_gauss=64, which wins over every file; repeatable
extractor=   # a speaker network in ONNX, for neural and best_neural; unset, they take the data's xvector.scp
conditions=  # those to run, separated by spaces; unset, all
stop_stage=5 # skip the work numbered above this
unset train_cmd # a --config or cmd.sh sets it
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/steps/lib.sh"
absolute protocol train enroll test trials corpus_dir table exp system_dir extractor
if [ -n "$extractor" ]; then set+=("extractor=$extractor"); fi
whole_numbers stop_stage
recipe=${steps%/*}
export PYKALDI_SAT_SHOW=warnings # the rest is in the logs

# run_stage NUMBER TITLE FUNCTION: runs it unless --stage or --stop-stage leave it out. A log gets one line, at its end.
run_stage() {
  [[ $stage -le $1 && $1 -le $stop_stage ]] || return 0
  local start=$SECONDS heading="Stage $1: $2"
  if [ -t 2 ]; then echo "$heading" >&2 && heading='  done'; fi
  "$3"
  printf '%-12s\n' "$heading ($((SECONDS - start)) s)" >&2
}

# calls_of STEP: sets the array "calls" to the arguments, quoted for a shell, of each call of steps/STEP.sh.
calls_of() {
  if ! $is_planned; then sat plan-steps "${experiment[@]}" "--trained=$((stage > 2))" -- "$protocol" "$exp"; fi
  is_planned=true
  mapfile -t calls <"$exp/shared/$1.calls"
}
is_planned=false
become() { eval "exec \"\$steps/$1.sh\" \"\${parallel[@]}\" $2"; }

# A signal to this script alone, as from kill or timeout, would leave its steps running, and holding the lock.
stop_steps() {
  local job
  for job in $(jobs -p); do kill "$job" && wait "$job" || true; done 2>/dev/null
}
trap stop_steps EXIT

# in_pairs STEP: makes its calls two at a time, so that one computes while the other starts or writes.
in_pairs() {
  local number running=0 failed=0
  trap stop_steps EXIT # it runs in a shell of its own
  for number in "${!calls[@]}"; do
    if [ $running -lt $((nj > 1 ? 2 : 1)) ]; then ((++running)); else wait -n || failed=1; fi
    if [ $failed -eq 1 ]; then break; fi
    if [ -t 3 ]; then printf '  %d of %d\r' $((number + 1)) ${#calls[@]} >&3; fi
    { trap - INT; become "$1" "${calls[number]}"; } &
  done
  for ((running -= failed; running > 0; running--)); do wait -n || failed=1; done
  return $failed
}

# Several systems and conditions often have the same warning.
without_repeats() {
  local line
  local -A said
  while IFS= read -r line; do
    if [ -z "${said[:$line]:-}" ]; then said[:$line]=1 && printf '%s\n' "$line" >&2; fi
  done
}

prepare_corpus() {
  if [ "$corpus" = librispeech ] && [ -n "$corpus_dir" ]; then sat download-librispeech -- "$corpus_dir"; fi
  sat prepare-protocol "--corpus=$corpus" "--corpus-dir=$corpus_dir" "--pattern=$pattern" "--table=$table" \
    "--trial-list=$trials" -- "$protocol"
}
make_features() { sat prepare-features "${experiment[@]}" "--nj=$nj" "--cmd=$cmd" --stage=0 -- "$protocol" "$exp"; }
train_systems() {
  calls_of train_system
  for arguments in "${calls[@]}"; do (become train_system "$arguments"); done
  if [ -d "$exp/shared/sat-scratch" ]; then find "$exp/shared/sat-scratch" -type f ! -name '*.log' -delete; fi
}
enroll_speakers() { calls_of enroll_system; in_pairs enroll_system 3>&2 2>&1 | without_repeats; }
score_trials() { calls_of score_system; in_pairs score_system 3>&2 2>&1 | without_repeats; }
evaluate() { sat summarise "--systems=$systems" "--conditions=$conditions" -- "$protocol" "$exp"; }

if [[ -f $recipe/pyproject.toml && -z ${PYKALDI_SAT_PYTHON:-} ]]; then # a checkout sets itself up
  if [ -d "$recipe/.venv" ] || ! "$python" -I -c 'import pykaldi_sat' 2>/dev/null; then "$recipe/local/install.sh"; fi
  find_python
fi
if [ -z "$cmd" ]; then
  # shellcheck source=cmd.sh
  [ -n "${train_cmd:-}" ] || . "$recipe/cmd.sh"
  cmd=$train_cmd parallel=(--nj "$nj" --cmd "$train_cmd")
fi

own_data=$train$enroll$test makes_protocol=true
if [ -z "$corpus" ]; then own_data+=$trials; fi
[[ ${protocol:+1}${own_data:+1}${corpus:+1} != 11* ]] || die "give only one of --protocol, --corpus and --train"
[[ -z $corpus_dir$pattern$table || -n $corpus ]] || die "--corpus-dir needs --corpus librispeech or --corpus folder"
if [ -n "$own_data" ]; then
  [[ -n $train && -n $enroll && -n $test && -n $trials ]] || die "--train, --enroll, --test and --trials go together"
  protocol=$exp/protocol-eval
elif [ -z "$protocol" ]; then
  protocol=$exp/protocol-${corpus:=synthetic}
else
  makes_protocol=false
fi

experiment=("${options[@]}" "--systems=$systems" "--conditions=$conditions" "--conf-dir=$conf" "--system-dir=$system_dir"
  "${set[@]/#/--set=}")
mkdir -p "$exp"
exec 9>>"$exp/.lock"
sat claim-exp "${experiment[@]}" --lock=9 "--makes-protocol=$makes_protocol" "--script-options=${option_names[*]} variants channels" \
  -- "$exp" "$protocol" "$train" "$enroll" "$test" "$trials" "$corpus_dir" "$table"
if [ -n "$own_data" ]; then "$recipe/local/link_protocol.sh" --stage "$stage" "$train" "$enroll" "$test" "$trials" "$protocol"; fi

if [ -n "$corpus" ]; then run_stage 0 "the $corpus corpus" prepare_corpus; fi
if [[ $stage -le 1 && $stop_stage -ge 1 ]]; then # a system that the data does not allow is named, and left out
  sat check-experiment "${experiment[@]}" -- "$protocol" "$exp" >"$exp/.systems" # stop_steps cannot reach into $(...)
  systems=$(<"$exp/.systems")
  experiment+=("--systems=$systems")
fi
run_stage 1 features make_features
run_stage 2 "training $systems" train_systems
run_stage 3 enrolment enroll_speakers
run_stage 4 scoring score_trials
run_stage 5 evaluation evaluate

if [[ $corpus == synthetic && $stop_stage -ge 5 && " $systems " == *' best '* ]]; then
  program=${python%/*}/pykaldi-sat shown=${exp#"$PWD"/}
  if [ ! -x "$program" ]; then program=pykaldi-sat; fi
  printf '\nNext, compare two files, or run it on your own data:\n'
  printf '  %q verify %q' "${program#"$PWD"/}" "$shown/best/system"
  printf ' %q' "$shown"/protocol-synthetic/wav/eval000-{1,2}.wav
  printf '\n  %q --systems best --exp exp_mine --train DATA --enroll DATA --test DATA --trials FILE\n' "$0"
fi >&2
