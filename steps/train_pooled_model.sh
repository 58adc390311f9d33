#!/usr/bin/env bash
# Trains the pooled model that normalises scores (Matsui and Aikawa, section 3).
# usage: train_pooled_model.sh [options] <data> <pooled-dir>
compact_models=     # models of this data, whose biases make it a compact pooled model; their features are used too
utt2session=        # the sessions, if not the data directory's
num_gauss=64        # in each state
num_states=1        # more than one makes an HMM, written as final.hmm
topology=ergodic    # or left-to-right
delta_order=0       # 0 for static features only
delta_window=3      # frames on each side
cmn_window=0        # frames in the window of mean normalisation; 0 for none
num_iters=2         # EM passes over all the data
init_frames=600000  # frames in the sample that the model is grown on
init_iters=15       # EM steps on parts of the sample after each doubling
variance_floor=0.01 # least variance, as a share of the data's
prune=0             # drop Gaussians below this share of a frame's best; 0 is exact
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=steps/background.sh
. "$steps/background.sh"
data=$1 dir=$2
absolute data dir compact_models utt2session

shape_options=(num_gauss num_states topology) source_options=(compact_models utt2session)
train_background "$compact_models" "${compact_models:+$data}" "$utt2session"
