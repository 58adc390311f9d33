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

# in_jobs TABLE DIR FUNCTION: calls FUNCTION JOB PART side by side on $nj runs of the table's lines.
in_jobs() {
  local job pids=()
  mkdir -p "$2"
  for ((job = 1; job <= nj; job++)); do
    split -n "l/$job/$nj" "$1" >"$2/part.$job"
    "$3" $job "$2/part.$job" &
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

statistics() { # UBM DATA DIR: counts and first-order sums, as ours are
  gmm-gselect --n=20 "$1" "$(frames "$2")" "ark:$3/gselect"
  gmm-global-acc-stats --update-flags=mw "--gselect=ark,s,cs:$3/gselect" "$1" "$(frames "$2")" "$3/acc"
}

features() { # NJ CONF-DIR DATA NEW-DATA
  local nj=$1 conf=$2 data=$3 dir=$4 table=$3/wav.scp
  if [ -f "$data/segments" ]; then table=$data/segments; fi
  compute() {
    local audio=scp:$2
    if [ -f "$data/segments" ]; then audio="ark:extract-segments scp:$data/wav.scp $2 ark:- |"; fi
    compute-mfcc-feats "--config=$conf/mfcc.conf" "$audio" "ark,scp:$dir/feats.$1.ark,$dir/feats.$1.scp"
    compute-vad "--config=$conf/vad.conf" "scp:$dir/feats.$1.scp" "ark,scp:$dir/vad.$1.ark,$dir/vad.$1.scp"
  }
  in_jobs "$table" "$dir" compute
  for table in feats vad; do sort "$dir/$table".*.scp >"$dir/$table.scp"; done
  cp "$data"/{utt2spk,spk2utt} "$dir"
}

ubm() { # NJ DATA DIR
  local nj=$1 data=$2 dir=$3 fifth='subsample-feats --n=5 ark:- ark:- |'
  mkdir -p "$dir"
  gmm-global-init-from-feats "--num-threads=$nj" --num-frames=500000 --min-gaussian-weight=0.0001 \
    --num-gauss=512 --num-gauss-init=256 --num-iters=20 "$(frames "$data")" "$dir/final.dubm"
  select_gaussians() { gmm-gselect --n=30 "$dir/final.dubm" "$(frames "$data" "$2") $fifth" "ark:$dir/gselect.$1"; }
  accumulate() {
    gmm-global-acc-stats "--gselect=ark,s,cs:$dir/gselect.$1" "$dir/final.dubm" "$(frames "$data" "$2") $fifth" "$dir/acc.$1"
  }
  in_jobs "$data/feats.scp" "$dir" select_gaussians
  for _ in 1 2 3 4; do
    in_jobs "$data/feats.scp" "$dir" accumulate
    gmm-global-est --remove-low-count-gaussians=false --min-gaussian-weight=0.0001 "$dir/final.dubm" \
      "gmm-global-sum-accs - $dir/acc.* |" "$dir/final.dubm"
  done
  echo '--delta-window=3 --delta-order=2' >"$dir/delta_opts"
}

extractor() { # NJ DATA DIR: beside the UBM
  local nj=$1 data=$2 dir=$3
  align() { gmm-global-get-post --n=20 --min-post=0.025 "$dir/final.dubm" "$(frames "$data" "$2")" "ark:$dir/post.$1"; }
  accumulate() {
    ivector-extractor-acc-stats --num-threads=1 "$dir/final.ie" "$(frames "$data" "$2")" "ark,s,cs:$dir/post.$1" "$dir/acc.$1"
  }
  gmm-global-to-fgmm "$dir/final.dubm" - | ivector-extractor-init --ivector-dim=200 --use-weights=false - "$dir/final.ie"
  in_jobs "$data/feats.scp" "$dir" align
  for _ in 1 2 3 4 5; do
    in_jobs "$data/feats.scp" "$dir" accumulate
    ivector-extractor-est "--num-threads=$nj" "$dir/final.ie" "ivector-extractor-sum-accs $dir/acc.* - |" "$dir/final.ie"
  done
}

ivectors() { # NJ EXTRACTOR-DIR DATA: writes DATA/ivectors.ark
  local nj=$1 dir=$2 data=$3
  extract() {
    gmm-global-get-post --n=20 --min-post=0.025 "$dir/final.dubm" "$(frames "$data" "$2")" ark:- |
      ivector-extract "$dir/final.ie" "$(frames "$data" "$2")" ark,s,cs:- "ark:$data/ivectors.$1.ark"
  }
  in_jobs "$data/feats.scp" "$data" extract
  cat "$data"/ivectors.*.ark >"$data/ivectors.ark"
}

# projected DIR ARCHIVE: i-vectors as PLDA takes them.
projected() {
  echo "ark:ivector-subtract-global-mean $1/mean ark:$2 ark:- | transform-vec $1/lda ark:- ark:- |" \
    "ivector-normalize-length ark:- ark:- |"
}

# As in Kaldi's VoxCeleb recipe, but smoothed: most background speakers have one session, so PLDA sees too little of how
# a speaker varies.
back_end() { # DATA DIR
  mkdir -p "$2"
  ivector-mean "ark:$1/ivectors.ark" "$2/mean"
  ivector-compute-lda --total-covariance-factor=0.0 --dim=150 \
    "ark:ivector-subtract-global-mean ark:$1/ivectors.ark ark:- |" "ark:$1/utt2spk" "$2/lda"
  ivector-compute-plda "ark:$1/spk2utt" "$(projected "$2" "$1/ivectors.ark")" - |
    ivector-copy-plda --smoothing=0.3 - "$2/plda"
}

# Kaldi drops the trials of a side without speech. They get the neutral score, as ours do.
scores() { # PROTOCOL DATA-ROOT BACK-END-DIR DIR: writes DIR/<condition>/scores
  while read -r name enroll test; do
    mkdir -p "$4/$name"
    ivector-mean "ark:$2/$enroll/spk2utt" "ark:$2/$enroll/ivectors.ark" "ark:$3/speakers.ark" "ark,t:$3/num_utts"
    cut -d ' ' -f 1,2 "$1/trials/$name" | ivector-plda-scoring "--num-utts=ark:$3/num_utts" "$3/plda" \
      "$(projected "$3" "$3/speakers.ark")" "$(projected "$3" "$2/$test/ivectors.ark")" - - |
      awk 'NR == FNR { score[$1, $2] = $3; next } { print $1, $2, score[$1, $2] + 0 }' - "$1/trials/$name" >"$4/$name/scores"
  done <"$1/conditions"
}

sets() { # PROTOCOL
  echo train
  awk '{ print $2; print $3 }' "$1/conditions" | sort -u
}

all_features() { # NJ CONF-DIR PROTOCOL DIR
  for set in $(sets "$3"); do features "$1" "$2" "$3/data/$set" "$4/data/$set"; done
}

after_ubm() { # NJ PROTOCOL DIR: from DIR/data and DIR/model/final.dubm to DIR/<condition>/scores
  extractor "$1" "$3/data/train" "$3/model"
  for set in $(sets "$2"); do ivectors "$1" "$3/model" "$3/data/$set"; done
  back_end "$3/data/train" "$3/model"
  scores "$2" "$3/data" "$3/model" "$3"
}

# The extractor of an earlier run scores a protocol, with LDA and PLDA trained anew on the background and its copies.
with_copies() { # NJ CONF-DIR MODEL-DIR BACKGROUND-WITH-COPIES PROTOCOL DIR
  for set in $(sets "$5"); do
    features "$1" "$2" "$([ "$set" = train ] && echo "$4" || echo "$5/data/$set")" "$6/data/$set"
    ivectors "$1" "$3" "$6/data/$set"
  done
  back_end "$6/data/train" "$6/model"
  scores "$5" "$6/data" "$6/model" "$6"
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
