#!/usr/bin/env bash
# Writes speaker factors as ivector.scp, spk_ivector.scp and num_utts.ark, for Kaldi's LDA and PLDA.
# usage: extract_speaker_factors.sh [options] <jfa-dir> <data> <dir>
tool=extract-speaker-factors # --help lists its options
# shellcheck source=steps/lib.sh
. "$(dirname "$0")/lib.sh"
run_tool "$@"
