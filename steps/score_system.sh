#!/usr/bin/env bash
# Scores trials with a system's own front ends, normalisation and calibration.
# Each further speakers-dir, trials and score-dir score another list on the same data, which is then heard only once.
# usage: score_system.sh [options] <system-dir> <speakers-dir> <test-data> <trials> <score-dir> [more]...
tool=score-system # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
