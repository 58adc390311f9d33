#!/usr/bin/env bash
# Trains a JFA model, final.jfa: V, then U, then d if asked, then the within-session subspace U_W (Vogt et al.).
# Stage 0 starts the model, and each EM pass is one more stage.
# usage: train_jfa.sh [options] <ubm-dir> <data> <jfa-dir>
tool=train-jfa # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
