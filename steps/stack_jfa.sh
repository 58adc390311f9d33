#!/usr/bin/env bash
# Joins the session subspaces of two JFA models that share the rest (Vogt et al., section 5).
# usage: stack_jfa.sh [options] <jfa-dir> <other-jfa-dir> <stacked-dir>
tool=stack-jfa # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
