# shellcheck shell=bash disable=SC2154
# The parts of local/benchmark.sh that have no peer. It reads that script's variables.

width() {
  local scores=$exp/within/jfa_within trials=$protocol/trials audio=$protocol/data/test_20
  local hmm=(--num-states 4 --num-gauss 4)
  rm -rf "$work"/{tiny,eval,fusion,fused}
  mkdir -p "$work"/{tiny,eval}
  for table in feats.scp vad.scp utt2spk; do sed 2q "$train/$table" >"$work/tiny/$table"; done
  cp "$scores/10-2/scores" "$work/eval"
  measure 'start-up: a command on two utterances' ours "${ours[@]}" accumulate-stats "$ubm" "$work/tiny" ark:/dev/null
  anew 'start-up: a step on two utterances' ours accumulate_stats "$ubm" "$work/tiny" "$work/out"
  measure 'a step whose work is done' ours "$steps/accumulate_stats.sh" "$ubm" "$work/tiny" "$work/out"
  measure 'LPC cepstra of test_20, one core' ours "${ours[@]}" compute-lpcc "--segments=$audio/segments" \
    "scp:$audio/wav.scp" ark:/dev/null
  measure 'statistics of train with spectral segments, one core' ours "${ours[@]}" accumulate-stats \
    --boundaries=spectral "$within" "$train" ark:/dev/null
  anew 'compact GMMs of enroll_10' ours train_compact_models "$data/enroll_10" "$work/out"
  anew 'compact HMMs of multi1, 4 states' ours train_compact_models "${hmm[@]}" "$data/multi1_enroll" "$work/hmms"
  "$steps/train_pooled_model.sh" "${parallel[@]}" "$data/multi1_enroll" "$work/pooled"
  anew 'their scores of multi1' ours score_compact "$work/hmms" "$work/pooled" "$data/multi_test" "$trials/multi1" "$work/out"
  anew 'speaker factors of train' ours extract_speaker_factors "$within" "$train" "$work/out"
  measure 'metrics and DET plot of 10-2' ours "$steps/evaluate.sh" "$trials/10-2" "$work/eval"
  measure 'training a calibration on 10-2' ours "$steps/train_fusion.sh" "$trials/10-2" "$work/fusion" "$scores/10-2/scores"
  measure 'applying it' ours "$steps/apply_fusion.sh" "$work/fusion" "$trials/10-2" "$work/fused" "$scores/10-2/scores"
  measure 'a report on 10-2' ours "${ours[@]}" report "$trials/10-2" "$work/report" "within=$scores/10-2"
  measure 'checking the protocol' ours "${ours[@]}" check "$protocol"
  rm -f "$scores"/*/det.png
  measure 'metrics, plots and intervals of all conditions' ours "${ours[@]}" summarise "$protocol" "$exp/within"
}

one_job_and_all() {
  anew 'statistics of train' ours accumulate_stats "$ubm" "$train" "$work/out"
  anew 'statistics of train' 'ours, one job' accumulate_stats --nj 1 "$ubm" "$train" "$work/out"
}

scale() {
  local dir=$work/scale count side own
  rm -rf "$dir"
  mkdir -p "$dir/tenfold"
  repeat "$rounds" one_job_and_all

  for table in feats.scp vad.scp utt2spk utt2session; do
    awk -v table=$table '{ for (n = 0; n < 10; n++) print n "-" $1, (table ~ /scp/ ? "" : n "-") $2 }' "$train/$table" >"$dir/tenfold/$table"
  done
  for side in ours 'ours, ten times the data'; do
    own=$train
    if [ "$side" != ours ]; then own=$dir/tenfold; fi
    anew 'a UBM with one pass' "$side" train_ubm --num-iters 1 "$own" 512 "$dir/ubm"
    anew 'statistics, and one pass over V and U' "$side" train_jfa --num-iters 1 "$ubm" "$own" "$dir/jfa"
  done
  rm -r "$dir/jfa"

  sat cut-data --max-pieces=1 "$train" "$dir/starts" 10 2>>"$exp/log"
  "$steps/train_ubm.sh" --num-iters 0 --init-iters 1 --init-frames 100000 "$train" 2048 "$dir/large"
  "$steps/accumulate_stats.sh" "$dir/large" "$dir/starts" "$dir/stats"
  anew '2,048 Gaussians, 300 and 100 factors, one pass' ours train_jfa --speaker-rank 300 --session-rank 100 \
    --num-iters 1 --stats-dir "$dir/stats" "$dir/large" "$dir/starts" "$dir/jfa"

  # Ten groups, each of 500 models that meet 2,000 tests.
  sat cut-data "$train" "$dir/models" 4 2>>"$exp/log"
  sat cut-data "$train" "$dir/tests" 1 2>>"$exp/log"
  "$steps/enroll_jfa.sh" --per session "$within" "$dir/models" "$dir/enrolled"
  awk 'NR == FNR { if (FNR <= 5000) model[FNR - 1] = $1; next }
       !seen[$2]++ && tests++ < 20000 { for (m = tests % 10; m in model; m += 10) print model[m], $2, (m % 100 < 10 ? "target" : "nontarget") }' \
    "$dir/enrolled/speakers" "$dir/tests/utt2session" >"$dir/trials"
  count=$(wc -l <"$dir/trials")
  anew "$count trials scored with zt-norm" ours score_jfa --per session --cohort "$dir/starts" \
    "$dir/enrolled" "$dir/tests" "$dir/trials" "$dir/scores"
  measure "$count trials evaluated" ours "$steps/evaluate.sh" "$dir/trials" "$dir/scores"

  "${tools[@]}" write_hour "$protocol/data/train" "$dir/hour"
  anew 'features of a one-hour recording' ours make_features --mfcc-config "$recipe/conf/mfcc.conf" \
    --vad-config "$recipe/conf/vad.conf" "$dir/hour" "$dir/log" "$dir/features"
  anew 'its statistics, compensated within the session' ours accumulate_stats "$within" "$dir/hour" "$dir/stats"
  rm -r "$dir"
}
