#!/usr/bin/env bash
# Trains a diagonal UBM, and writes it as Kaldi's final.dubm.
# usage: train_ubm.sh [options] <data> <num-gauss> <ubm-dir>
delta_order=2        # 0 for static features only
delta_window=3       # frames on each side
cmn_window=300       # frames in the window of mean normalisation; 0 for none
voiced_cmn=false     # then subtract the mean of the utterance's voiced frames
num_iters=6          # EM passes over all the data
init_frames=600000   # frames in the sample that the model is grown on
init_iters=15        # EM steps on parts of the sample after each doubling
variance_floor=0.001 # least variance, as a share of the data's
prune=0.01           # drop Gaussians below this share of a frame's best; 0 is exact
posteriors=          # rspecifier of frame posteriors, from a DNN say, to estimate the Gaussians from
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=steps/background.sh
. "$steps/background.sh"
data=$1 num_gauss=$2 dir=$3
absolute data dir

shape_options=(num_gauss voiced_cmn) source_options=(posteriors)
train_background ''
