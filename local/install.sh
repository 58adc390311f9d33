#!/usr/bin/env bash
# Installs this checkout into .venv, unless it is there already.
# usage: install.sh [extra]
set -euo pipefail
cd "$(dirname "$0")/.."
wanted="$(cat pyproject.toml .python-version | cksum) $PWD"
extra=${1:-}

if [[ -f .venv/.installed && $(<.venv/.installed) == "$wanted $extra"* ]]; then exit 0; fi
echo "install.sh: setting up $PWD/.venv" >&2
rm -f .venv/.installed
# onnxruntime has no build for later versions, but all else runs on them.
python=$(command -v "python$(<.python-version)") || python=python3
[[ $(.venv/bin/python -V 2>&1) == "$("$python" -V)" ]] || rm -rf .venv # another Python's packages are of no use
"$python" -I -m venv .venv
.venv/bin/python -P -m pip install --quiet --disable-pip-version-check --editable ".${extra:+[$extra]}"
.venv/bin/python -P -m compileall -q pykaldi_sat # an editable install does not, and every job would pay for it
echo "$wanted $extra" >.venv/.installed
