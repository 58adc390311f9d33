#!/usr/bin/env bash
# The peer's side of the benchmark: Kaldi's programs, with the settings of its speaker recognition recipes.
# usage: kaldi.sh <task> <argument>...
# shellcheck disable=SC2329 # functions are called by name
set -euo pipefail
export LC_ALL=C

# frames DATA [SCP]: the features as Kaldi's sid/ scripts read them.
frames() {
  echo "ark,s,cs:add-deltas --delta-window=3 --delta-order=2 scp:${2:-$1/feats.scp} ark:- |" \
    "apply-cmvn-sliding --norm-vars=false --center=true --cmn-window=300 ark:- ark:- |" \
    "select-voiced-frames ark:- scp,s,cs:$1/vad.scp ark:- |"
}

# in_jobs DATA DIR FUNCTION: calls FUNCTION JOB FRAMES side by side on $nj parts of the data.
in_jobs() {
  local job pids=()
  for ((job = 0; job < nj; job++)); do
    awk -v job=$job -v nj="$nj" 'NR % nj == job' "$1/feats.scp" >"$2/part.$job.scp"
    "$3" $job "$(frames "$1" "$2/part.$job.scp")" &
    pids+=($!)
  done
  for job in "${pids[@]}"; do wait "$job"; done
}

mfcc() { # DATA CONF-DIR DIR
  extract-segments "scp:$1/wav.scp" "$1/segments" ark:- |
    compute-mfcc-feats "--config=$2/mfcc.conf" --dither=0 ark:- "ark:$3/feats.ark"
  compute-vad "--config=$2/vad.conf" "ark:$3/feats.ark" "ark:$3/vad.ark"
}

posteriors() { # UBM DATA
  gmm-global-get-post --n=20 --min-post=0.025 "$1" "$(frames "$2")" ark:/dev/null
}

statistics() { # UBM DATA DIR
  gmm-gselect --n=20 "$1" "$(frames "$2")" "ark:$3/gselect"
  gmm-global-acc-stats "--gselect=ark,s,cs:$3/gselect" "$1" "$(frames "$2")" "$3/acc"
}

ubm() { # NJ DATA DIR
  nj=$1 dir=$3
  gmm-global-init-from-feats "--num-threads=$nj" --num-frames=500000 --min-gaussian-weight=0.0001 \
    --num-gauss=512 --num-gauss-init=256 --num-iters=20 "$(frames "$2")" "$dir/final.dubm"
  select_gaussians() { gmm-gselect --n=30 "$dir/final.dubm" "$2 subsample-feats --n=5 ark:- ark:- |" "ark:$dir/gselect.$1"; }
  accumulate() {
    gmm-global-acc-stats "--gselect=ark,s,cs:$dir/gselect.$1" "$dir/final.dubm" \
      "$2 subsample-feats --n=5 ark:- ark:- |" "$dir/acc.$1"
  }
  in_jobs "$2" "$dir" select_gaussians
  for _ in 1 2 3 4; do
    in_jobs "$2" "$dir" accumulate
    gmm-global-est --remove-low-count-gaussians=false --min-gaussian-weight=0.0001 "$dir/final.dubm" \
      "gmm-global-sum-accs - $dir/acc.* |" "$dir/final.dubm"
  done
  echo '--delta-window=3 --delta-order=2' >"$dir/delta_opts"
}

ivector_system() { # NJ DATA-ROOT PROTOCOL UBM-DIR DIR: all that follows the UBM
  nj=$1 ubm=$4/final.dubm dir=$5
  align() { gmm-global-get-post --n=20 --min-post=0.025 "$ubm" "$2" "ark:$dir/post.$1"; }
  accumulate() {
    ivector-extractor-acc-stats --num-threads=1 "$dir/extractor" "$2" "ark,s,cs:$dir/post.$1" "$dir/acc.$1"
  }
  extract() { ivector-extract "$dir/extractor" "$2" "ark,s,cs:$dir/post.$1" "ark:$dir/$set.ivectors.$1"; }
  gmm-global-to-fgmm "$ubm" - | ivector-extractor-init --ivector-dim=200 --use-weights=false - "$dir/extractor"
  in_jobs "$2/train" "$dir" align
  for _ in 1 2 3 4 5; do
    in_jobs "$2/train" "$dir" accumulate
    ivector-extractor-est "--num-threads=$nj" "$dir/extractor" "ivector-extractor-sum-accs $dir/acc.* - |" "$dir/extractor"
  done
  for set in train $(cut -d ' ' -f 2,3 "$3/conditions" | tr ' ' '\n' | sort -u); do
    if [ "$set" != train ]; then in_jobs "$2/$set" "$dir" align; fi
    in_jobs "$2/$set" "$dir" extract
    ivector-normalize-length "ark:cat $dir/$set.ivectors.* |" "ark:$dir/$set.ark"
  done
  ivector-mean "ark:$dir/train.ark" "$dir/mean"
  local centre="ivector-subtract-global-mean $dir/mean ark:- ark:-"
  local project="$centre | transform-vec $dir/lda ark:- ark:- | ivector-normalize-length ark:- ark:- |"
  ivector-compute-lda --dim=150 "ark:cat $dir/train.ark | $centre |" "ark:$2/train/utt2spk" "$dir/lda"
  ivector-compute-plda "ark:$2/train/spk2utt" "ark:cat $dir/train.ark | $project" "$dir/plda"
  while read -r name enroll test; do
    ivector-mean "ark:$2/$enroll/spk2utt" "ark:$dir/$enroll.ark" "ark:$dir/speakers.ark" "ark,t:$dir/num_utts"
    cut -d ' ' -f 1,2 "$3/trials/$name" | ivector-plda-scoring "--num-utts=ark:$dir/num_utts" "$dir/plda" \
      "ark:cat $dir/speakers.ark | $project" "ark:cat $dir/$test.ark | $project" - "$dir/$name.scores"
  done <"$3/conditions"
}

compact_scores() { # MODEL-DIR POOLED-DIR DATA TRIALS DIR: each model meets only the tests of its own trials
  select-voiced-frames "scp:$3/feats.scp" "scp,s,cs:$3/vad.scp" "ark,scp:$5/voiced.ark,$5/voiced.scp"
  gmm-global-get-frame-likes --average=true "$2/final.dubm" "scp:$5/voiced.scp" "ark,t:$5/pooled"
  awk -v dir="$5" 'NR == FNR { at[$1] = $2; next } $2 in at { print $2, at[$2] >(dir "/tests." $1) }' "$5/voiced.scp" "$4"
  while read -r model place; do
    gmm-global-get-frame-likes --average=true "$place" "scp:$5/tests.$model" ark,t:- | sed "s/^/$model /"
  done <"$1/models.scp" | awk 'NR == FNR { pooled[$1] = $2; next } { print $1, $2, $3 - pooled[$2] }' "$5/pooled" - >"$5/scores"
}

"$@"
