#!/usr/bin/env bash
# Trains a model for each speaker, with a bias for each session (Matsui and Aikawa, section 2).
# usage: train_compact_models.sh [options] <enroll-data> <model-dir>
session_bias=true   # false holds the biases at zero: conventional speaker models
utt2session=        # the sessions, if not the data directory's
per=speaker         # what gets a model: speaker, session or utterance
num_gauss=16        # in each state
num_states=1        # more than one makes an HMM
topology=ergodic    # or left-to-right
delta_order=0       # 0 for static features only
delta_window=3      # frames on each side
cmn_window=0        # frames in the window of mean normalisation; 0 for none
num_iters=10        # rounds of eq. 4 to 6
variance_floor=0.01 # least variance, as a share of the speaker's
like=               # train as the models in this directory were, whatever else is set
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
data=$1 dir=$2
absolute data dir utt2session like

outputs=("$dir/models.scp" "$dir/bias.scp" "$dir/speakers")
begin "$dir" "$data" "$data/feats.scp" "$utt2session" "${like:+$like/info.json}"
flags "${option_names[@]}"
run_all train train-compact "${flags[@]}" "$data" "$dir"
merge "$dir/bias.scp" "$dir/bias" .scp
merge "$dir/models.scp" "$dir/models" .scp
merge "$dir/speakers" "$dir/speakers"
finish
