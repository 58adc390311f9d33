#!/usr/bin/env bash
# Writes a copy of a data directory whose features have each session's bias removed, for any later Kaldi stage.
# The models must have been trained on the same data.
# usage: remove_session_bias.sh [options] <model-dir> <data> <new-data>
tool=remove-session-bias # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
