#!/usr/bin/env bash
# Enrols each speaker from one session or many. The directory also gets a copy of the JFA model.
# usage: enroll_jfa.sh [options] <jfa-dir> <enroll-data> <model-dir>
tool=enroll-jfa # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
