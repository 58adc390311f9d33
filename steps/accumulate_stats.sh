#!/usr/bin/env bash
# Writes each utterance's statistics to stats.scp. A JFA model with within-session factors compensates them.
# usage: accumulate_stats.sh [options] <ubm-or-jfa-dir> <data> <dir>
tool=make-stats # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
