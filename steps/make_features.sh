#!/usr/bin/env bash
# Computes cepstra and voice activity, and writes feats.scp, vad.scp and utt2num_frames into the data directory.
# usage: make_features.sh [options] <data> <log-dir> <feat-dir>
tool=make-features # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
