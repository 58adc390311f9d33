#!/usr/bin/env bash
# Times each command as a whole process beside its peer, and writes <exp>/BENCHMARK.md. Kaldi's programs must be on the
# PATH, the machine idle, and the protocol laid out as --corpus librispeech makes it, with segments for test_20.
# Stages: 0 inputs, 1 against Kaldi's programs, 2 against bob.learn.em, 3 whole systems, 4 other commands, 5 scale.
# usage: benchmark.sh [options] <protocol> <exp>
rounds=3      # runs of each side, in turn; the median counts
long_rounds=1 # the same for what takes a minute or more
bob_python=   # a Python with bob.learn.em; unset, one is set up under <exp>
stop_stage=5  # skip the work numbered above this
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
protocol=$1 exp=$2
absolute protocol exp
whole_numbers rounds long_rounds stop_stage
[[ $exp$protocol != *[^[:alnum:]/._-]* ]] || die "Kaldi's pipes need plain paths; move $exp and $protocol"
command -v ivector-extract >/dev/null || die "Kaldi's programs are not on the PATH"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
recipe=${steps%/*}
here=$recipe/local/benchmark
kaldi=$here/kaldi.sh ours=("$python" -m pykaldi_sat) one_core=(taskset -c 0)
data=$exp/run/data/mfcc train=$exp/run/data/mfcc/train work=$exp/work
mkdir -p "$work"/{ours,kaldi}

tool() { "$python" "$here/tools.py" "$@"; }
check() { tool "$@" >>"$exp/checks.$part"; }
# start STAGE: true if it is to run, and then forgets its earlier results.
start() { [[ $stage -le $1 && $1 -le $stop_stage ]] && part=$1 && : >"$exp/timings.$1" && : >"$exp/checks.$1"; }
# measure WORK SIDE COMMAND...
measure() {
  say "$1: $2"
  "$python" -S "$here/measure.py" "$exp/timings.$part" "$@" 2>>"$exp/log" </dev/null || die "that failed; see $exp/log"
}
# anew WORK SIDE STEP ARGUMENT... DIR: measures a step, which must not find its work done.
anew() { rm -rf "${!#}" && measure "$1" "$2" "$steps/$3.sh" "${parallel[@]}" "${@:4}"; }
repeat() { for ((round = 0; round < $1; round++)); do "$2"; done; }

if start 0; then
  "$recipe/run.sh" "${parallel[@]}" --protocol "$protocol" --exp "$exp/run" --systems jfa_within --stop-stage 2
  "$steps/train_compact_models.sh" "$data/multi1_enroll" "$work/compact"
  "$steps/train_pooled_model.sh" "$data/multi1_enroll" "$work/pooled"
fi
within=$(cd "$exp/run/jfa_within/models" && pwd -P)
ubm=${within%/*/*}

programs() {
  local audio=$protocol/data/test_20 trials=$protocol/trials/multi1
  measure 'audio to MFCC and VAD' ours "${one_core[@]}" "${ours[@]}" compute-mfcc "--config=$recipe/conf/mfcc.conf" \
    "--config=$recipe/conf/vad.conf" "--segments=$audio/segments" "--write-vad=ark:$work/ours/vad.ark" \
    "scp:$audio/wav.scp" "ark:$work/ours/feats.ark"
  measure 'audio to MFCC and VAD' 'extract-segments, compute-mfcc-feats, compute-vad' "${one_core[@]}" \
    "$kaldi" mfcc "$audio" "$recipe/conf" "$work/kaldi"
  measure 'features to statistics' ours "${one_core[@]}" "${ours[@]}" accumulate-stats "$ubm" "$train" ark:/dev/null
  measure 'features to statistics' gmm-global-get-post "${one_core[@]}" "$kaldi" posteriors "$ubm/final.dubm" "$train"
  if [ "$round" -lt "$long_rounds" ]; then
    measure 'features to statistics' 'gmm-gselect, gmm-global-acc-stats' "${one_core[@]}" \
      "$kaldi" statistics "$ubm/final.dubm" "$train" "$work/kaldi"
  fi
  measure 'features to statistics' 'ours, compensated within sessions' "${one_core[@]}" "${ours[@]}" \
    accumulate-stats "$within" "$train" ark:/dev/null
  measure 'compact-model scores of multi1' ours "${one_core[@]}" "${ours[@]}" \
    score-compact "$work/compact" "$work/pooled" "$data/multi_test" "$trials" "$work/ours"
  measure 'compact-model scores of multi1' 'gmm-global-get-frame-likes for each model' "${one_core[@]}" \
    "$kaldi" compact_scores "$work/compact" "$work/pooled" "$data/multi_test" "$trials" "$work/kaldi"
}
if start 1; then
  repeat "$rounds" programs
  check check_features "$work/ours" "$work/kaldi"
  check check_statistics "scp:$ubm/stats-1/train/stats.scp" "$work/kaldi/acc"
  check check_scores "$work/ours/scores" "$work/kaldi/scores"
fi

em_passes() {
  measure 'one EM pass over V, U and d' ours "${one_core[@]}" "$python" "$here/tools.py" em_pass "$work/sessions.npz"
  measure 'one EM pass over V, U and d' 'bob.learn.em 3.3.1' "${one_core[@]}" "$bob_python" "$here/bob_em.py" "$work/sessions.npz"
}
if start 2; then
  if [ -z "$bob_python" ]; then
    bob_python=$exp/bob/bin/python
    "$python" -m venv "$exp/bob"
    "$bob_python" -m pip install --quiet bob.learn.em==3.3.1 'scikit-learn<1.6'
  fi
  tool export_sessions "$ubm" "$train" "$ubm/stats-1/train/stats.scp" "$work/sessions.npz"
  repeat "$rounds" em_passes
fi

whole_systems() {
  local run=("$recipe/run.sh" "${parallel[@]}" --protocol "$protocol" --exp "$work/whole" --systems jfa_within)
  rm -rf "$work"/{whole,kaldi_ubm,ivectors}
  mkdir -p "$work"/{whole/data,kaldi_ubm,ivectors}
  ln -s "$data" "$work/whole/data/mfcc"
  anew 'UBM training' ours train_ubm "$train" 512 "$work/ubm"
  measure 'features to all scores' ours "${run[@]}" --stage 2 --stop-stage 4
  # shellcheck disable=SC2016 # the inner shell expands them. It times Kaldi's UBM on the way.
  measure 'features to all scores' "Kaldi's UBM, i-vectors and PLDA" bash -ec '
    "$1" -S "$2/measure.py" "$3" "UBM training" "as sid/train_diag_ubm.sh" "$2/kaldi.sh" ubm "$4" "$5/train" "$7/kaldi_ubm"
    "$2/kaldi.sh" ivector_system "$4" "$5" "$6" "$7/kaldi_ubm" "$7/ivectors"' \
    - "$python" "$here" "$exp/timings.$part" "$nj" "$data" "$protocol" "$work"
}
if start 3; then
  repeat "$long_rounds" whole_systems
  check compare_ubms "$data/test_10" "$work/ubm" "$work/kaldi_ubm"
  check compare_systems "$protocol" "$work/whole/jfa_within" "$work/ivectors"
fi

# shellcheck source=local/benchmark/width_and_scale.sh
. "$here/width_and_scale.sh"
if start 4; then repeat "$rounds" width; fi
if start 5; then scale; fi

cat "$exp"/timings.? >"$work/timings"
{
  printf '# Benchmark\n\n%s jobs on:%s\n\n' "$nj" "$(sed -n '/^model name/{s/.*://p;q}' /proc/cpuinfo)"
  tool report "$work/timings"
  cat "$exp"/checks.?
} | tee "$exp/BENCHMARK.md"
