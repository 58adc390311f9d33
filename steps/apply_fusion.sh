#!/usr/bin/env bash
# Writes calibrated log likelihood ratios from score files, given in the order that the fusion was trained on.
# usage: apply_fusion.sh [options] <fusion-dir> <trials> <score-dir> <scores>...
tool=apply-fusion # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
