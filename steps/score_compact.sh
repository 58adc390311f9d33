#!/usr/bin/env bash
# Scores trials by each speaker's likelihood over the pooled model's (Matsui and Aikawa, eq. 7).
# usage: score_compact.sh [options] <model-dir> <pooled-dir> <test-data> <trials> <score-dir>
tool=score-compact # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
