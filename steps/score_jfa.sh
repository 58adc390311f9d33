#!/usr/bin/env bash
# Scores trials by the dot product of a speaker's offset and a test's compensated statistics (Vogt et al.).
# usage: score_jfa.sh [options] <model-dir> <test-data> <trials> <score-dir>
tool=score-jfa # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
