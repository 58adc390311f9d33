#!/usr/bin/env bash
# Times each piece of work beside its peer, and writes <exp>/BENCHMARK.md. Kaldi's programs must be on the PATH, the
# machine idle, and the protocol laid out as --corpus librispeech makes it, with segments for train and test_20.
# Stages can be run one at a time, and the report holds all that have run. In brackets, the stage that each needs:
#   0 best, from audio         3 verify and identify (0)           6 against bob.learn.em (2)
#   1 Kaldi's i-vector system  4 against Kaldi's programs (2)      7 other commands (2)
#   2 jfa_within               5 best on less and more data (0)    8 the steps at scale (2)
#   9 with --channel-protocol, the EERs of Kaldi's system when its LDA and PLDA also get best's simulated copies (1)
# usage: benchmark.sh [options] <protocol> <exp>
rounds=3      # runs of each side, in turn; the median counts
long_rounds=1 # the same for what takes a minute or more
extractor=    # an ONNX network that takes 80 filterbanks, such as CAM++, as the peer of stage 3
channel_protocol= # a further protocol with the same background, for stage 9
bob_python=   # a Python with bob.learn.em; unset, python3.11 sets one up under <exp>
stop_stage=9  # skip the work numbered above this
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/../steps/lib.sh"
protocol=$1 exp=$2
absolute protocol exp extractor channel_protocol
need "$protocol" "$extractor" "$channel_protocol"
whole_numbers rounds long_rounds stop_stage
[[ $exp$protocol$channel_protocol != *[^[:alnum:]/._-]* ]] || die "Kaldi's pipes need plain paths; move $exp and $protocol"
command -v ivector-extract >/dev/null || die "Kaldi's programs are not on the PATH"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
recipe=${steps%/*}
here=$recipe/local/benchmark
kaldi=$here/kaldi.sh ours=("$python" -m pykaldi_sat) tools=("$python" "$here/tools.py") one_core=(taskset -c 0)
run=("$recipe/run.sh" "${parallel[@]}" --protocol "$protocol")
best=$exp/best/best/system within=$exp/within/jfa_within/models ubm=$exp/ubm
data=$exp/within/data/mfcc train=$exp/within/data/mfcc/train work=$exp/work
mkdir -p "$work"/{ours,kaldi}

# start STAGE [INPUT]: true if it is to run, and then forgets its earlier results.
start() {
  [[ $stage -le $1 && $1 -le $stop_stage ]] || return 1
  need "${2:-}"
  part=$1
  rm -f "$exp"/{timings,checks}."$1"
}
check() { "${tools[@]}" "$@" >>"$exp/checks.$part"; }
# measure WORK SIDE COMMAND...: its time counts towards each WORK of a list like 'this;that'.
measure() {
  say "${1%%;*}: $2"
  "$python" -S "$here/measure.py" "$exp/timings.$part" "${round:-0}" "$@" 2>>"$exp/log" </dev/null ||
    die "that failed; see $exp/log"
}
# anew WORK SIDE STEP ARGUMENT... DIR: measures a step, which must not find its work done.
anew() { rm -rf "${!#}" && measure "$1" "$2" "$steps/$3.sh" "${parallel[@]}" "${@:4}"; }
repeat() { for ((round = 0; round < $1; round++)); do "$2"; done; }

from_audio='audio to all scores, by best' from_features='features to all scores, by jfa_within'
ivectors="Kaldi's i-vector system"

best_from_audio() {
  rm -rf "$exp/best"
  measure "training best;$from_audio" ours "${run[@]}" --exp "$exp/best" --systems best --stop-stage 2
  measure "$from_audio" ours "${run[@]}" --exp "$exp/best" --systems best --stage 3 --stop-stage 4
}
if start 0; then
  repeat "$long_rounds" best_from_audio
  check describe_sizes "$exp/best" "$best"
  check mean_eers best "$protocol" "$exp/best/best"
fi

kaldi_from_audio() {
  rm -rf "$exp/kaldi"
  measure "$from_audio" "$ivectors" "$kaldi" all_features "$nj" "$recipe/conf" "$protocol" "$exp/kaldi"
  measure "UBM training;$from_features;$from_audio" "$ivectors" "$kaldi" ubm "$nj" "$exp/kaldi"/{data/train,model}
  measure "$from_features;$from_audio" "$ivectors" "$kaldi" after_ubm "$nj" "$protocol" "$exp/kaldi"
}
if start 1; then
  repeat "$long_rounds" kaldi_from_audio
  check mean_eers "$ivectors" "$protocol" "$exp/kaldi"
fi

within_from_features() {
  rm -rf "$exp/within"
  "${run[@]}" --exp "$exp/within" --systems jfa_within --stop-stage 1 2>>"$exp/log"
  measure "$from_features" ours "${run[@]}" --exp "$exp/within" --systems jfa_within --stage 2 --stop-stage 4
  anew 'UBM training' ours train_ubm "$train" 512 "$ubm"
}
if start 2; then
  repeat "$long_rounds" within_from_features
  check mean_eers jfa_within "$protocol" "$exp/within/jfa_within"
  if [ -f "$exp/kaldi/model/final.dubm" ]; then check compare_ubms "$data/test_10" "$ubm" "$exp/kaldi/model"; fi
fi

answers() {
  local files=("$work"/clips/wav/*.wav) network=("${one_core[@]}" "$python" "$here/network.py")
  local loaded='a loaded best scores a new 10 s test' process='verify on two 10 s files, as a process'
  measure "$loaded" ours "${one_core[@]}" "${tools[@]}" answer verify "$best" "$work/10" "${files[@]}"
  measure "$process" ours "${one_core[@]}" "${ours[@]}" verify "$best" "${files[@]:0:2}"
  if [ -n "$extractor" ]; then
    measure "$loaded" "${extractor##*/} on onnxruntime" "${network[@]}" "$extractor" "${files[@]}"
    measure "$process" "a script with ${extractor##*/}" "${network[@]}" "$extractor" "${files[@]:0:2}"
  fi
  measure 'identify among 10, loaded' ours "${one_core[@]}" "${tools[@]}" answer identify "$best" "$work/10" "${files[@]}"
  measure 'identify among 10, loaded' 'ours, among 10,000' "${one_core[@]}" "${tools[@]}" \
    answer identify "$best" "$work/10000" "${files[@]}"
}
if start 3 "$best"; then
  "${tools[@]}" write_tests "$protocol/data/test_20" "$work/clips"
  for count in 10 10000; do
    "${tools[@]}" write_crowd "$protocol/data/train" $count "$work/crowd"
    anew "enrolling $count speakers on 2 s each" ours enroll_system "$best" "$work/crowd" "$work/$count"
  done
  repeat "$rounds" answers
  rm -r "$work/10000"
fi

programs() {
  local audio=$protocol/data/test_20 trials=$protocol/trials/multi1 statistics='features to statistics'
  measure 'audio to MFCC and VAD' ours "${one_core[@]}" "${ours[@]}" compute-mfcc "--config=$recipe/conf/mfcc.conf" \
    "--config=$recipe/conf/vad.conf" "--segments=$audio/segments" "--write-vad=ark:$work/ours/vad.ark" \
    "scp:$audio/wav.scp" "ark:$work/ours/feats.ark"
  measure 'audio to MFCC and VAD' 'extract-segments, compute-mfcc-feats, compute-vad' "${one_core[@]}" \
    "$kaldi" mfcc "$audio" "$recipe/conf" "$work/kaldi"
  rm -rf "$work"/{stats,ours/compact}
  measure "$statistics" ours "${one_core[@]}" "$steps/accumulate_stats.sh" --nj 1 "$ubm" "$train" "$work/stats"
  measure "$statistics" gmm-global-get-post "${one_core[@]}" "$kaldi" posteriors "$ubm/final.dubm" "$train"
  if [ "$round" -lt "$long_rounds" ]; then
    measure "$statistics" 'gmm-gselect, gmm-global-acc-stats --update-flags=mw' "${one_core[@]}" \
      "$kaldi" statistics "$ubm/final.dubm" "$train" "$work/kaldi"
  fi
  measure 'compact-model scores of multi1' ours "${one_core[@]}" "$steps/score_compact.sh" --nj 1 \
    "$work/compact" "$work/pooled" "$data/multi_test" "$trials" "$work/ours/compact"
  measure 'compact-model scores of multi1' 'gmm-global-get-frame-likes for each model' "${one_core[@]}" \
    "$kaldi" compact_scores "$work/compact" "$work/pooled" "$data/multi_test" "$trials" "$work/kaldi"
}
if start 4 "$ubm"; then
  "$steps/train_compact_models.sh" "${parallel[@]}" "$data/multi1_enroll" "$work/compact"
  "$steps/train_pooled_model.sh" "${parallel[@]}" "$data/multi1_enroll" "$work/pooled"
  repeat "$rounds" programs
  check check_features "$work/ours" "$work/kaldi"
  check check_statistics "scp:$work/stats/stats.scp" "$work/kaldi/acc"
  check check_scores "$work/ours/compact/scores" "$work/kaldi/scores"
fi

best_on_other_sizes() {
  anew 'training best' 'ours, on a tenth of the speakers' train_system "$work/tenth" "$work/system"
  anew 'training best' 'ours, on ten times the data' train_system "$work/tenfold" "$work/system"
  rm -r "$work"/system{,.work}
}
if start 5 "$best"; then
  "${tools[@]}" write_tenth "$protocol/data/train" "$work/tenth"
  "${tools[@]}" write_tenfold "$protocol/data/train" "$work/tenfold"
  repeat "$long_rounds" best_on_other_sizes
fi

em_passes() {
  measure 'one EM pass over V, U and d' ours "${one_core[@]}" "${tools[@]}" em_pass "$work/sessions.npz"
  measure 'one EM pass over V, U and d' 'bob.learn.em 3.3.1' "${one_core[@]}" "$bob_python" "$here/bob_em.py" "$work/sessions.npz"
}
if start 6 "$ubm"; then
  if [ -z "$bob_python" ]; then
    bob_python=$exp/bob/bin/python
    python3.11 -m venv "$exp/bob" || die "bob.learn.em needs an older Python than ours; install 3.11, or give --bob-python"
    "$bob_python" -m pip install --quiet bob.learn.em==3.3.1 'scikit-learn<1.6'
  fi
  "$steps/accumulate_stats.sh" "${parallel[@]}" "$ubm" "$train" "$work/stats"
  "${tools[@]}" export_sessions "$ubm" "$train" "$work/stats/stats.scp" "$work/sessions.npz"
  repeat "$rounds" em_passes
fi

# shellcheck source=local/benchmark/width_and_scale.sh
. "$here/width_and_scale.sh"
if start 7 "$ubm"; then repeat "$rounds" width; fi
if start 8 "$ubm"; then scale; fi

if [ -n "$channel_protocol" ] && start 9 "$exp/kaldi/model/final.ie"; then
  rm -rf "$work/copies" "$exp/kaldi-copies"
  "${tools[@]}" write_copies "$protocol/data/train" "$work/copies"
  "$kaldi" with_copies "$nj" "$recipe/conf" "$exp/kaldi/model" "$work/copies" "$channel_protocol" "$exp/kaldi-copies" 2>>"$exp/log"
  check mean_eers "$ivectors with simulated copies" "$channel_protocol" "$exp/kaldi-copies"
fi

shopt -s nullglob
{
  printf '# Benchmark\n\n%s jobs on:%s\n\n' "$nj" "$(sed -n '/^model name/{s/.*://p;q}' /proc/cpuinfo)"
  "${tools[@]}" report "$exp"/timings.?
  "${tools[@]}" describe_blas "$(ldd "$(command -v ivector-extract)" | awk '/blas|mkl/ && !found++ { print $3 }')"
  cat /dev/null "$exp"/checks.?
} | tee "$exp/BENCHMARK.md"
