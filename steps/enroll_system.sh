#!/usr/bin/env bash
# Adds every session of the data to a speakers folder. Those who are there stay, and a recording counts once.
# usage: enroll_system.sh [options] <system-dir> <enroll-data> <speakers-dir>
tool=enroll-system # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
