#!/usr/bin/env bash
# Adds copies of every session through simulated rooms, microphones, noises, lines and codecs, as further sessions.
# Their audio goes to <new-data>/wav. The system `best` simulates by itself, and does not need this step.
# usage: simulate_channels.sh [options] <data> <new-data>
tool=simulate-channels # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
