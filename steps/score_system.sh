#!/usr/bin/env bash
# Scores trials with a system's own front ends, normalisation and calibration.
# usage: score_system.sh [options] <system-dir> <speakers-dir> <test-data> <trials> <score-dir>
tool=score-system # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
