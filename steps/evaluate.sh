#!/usr/bin/env bash
# Writes metrics.json and det.png beside the scores. Trials without labels are only counted.
# usage: evaluate.sh [options] <trials> <score-dir>
tool=evaluate # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
