#!/usr/bin/env bash
# Joins the session subspaces of two JFA models that share the rest (Vogt et al., section 5).
# usage: stack_jfa.sh [options] <jfa-dir> <other-jfa-dir> <stacked-dir>
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
first=$1 second=$2 dir=$3
absolute first second dir

outputs=("$dir/final.jfa")
begin "$dir" "$first" "$second"
run_one stack stack-jfa "$first" "$second" "$dir"
finish
