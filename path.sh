# shellcheck shell=bash
# Sourced by every step that is run from this directory. Add Kaldi, sox or other programs that wav.scp needs here.
export PATH=$PWD/.venv/bin:$PATH
export LC_ALL=C
