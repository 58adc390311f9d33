#!/usr/bin/env bash
# Writes a copy of a data directory whose features have each session's bias removed, for any later Kaldi stage.
# The models must have been trained on the same data.
# usage: remove_session_bias.sh [options] <model-dir> <data> <new-data>
utt2session= # the sessions, if not the data directory's
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
model_dir=$1 data=$2 dir=$3
absolute model_dir data dir utt2session
[ ! "$data" -ef "$dir" ] || die "$dir is the data directory itself; give a new one"

outputs=("$dir/feats.scp")
begin "$dir" "$model_dir" "$data" "$utt2session"
quietly copy-data --without=feats.scp "$data" "$dir"
run_all remove remove-bias "--utt2session=$utt2session" "$model_dir" "$data" \
  "ark,scp:$dir/data/feats.JOB.ark,$dir/data/feats.JOB.scp"
merge "$dir/feats.scp" "$dir/data/feats" .scp
finish
