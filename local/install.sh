#!/usr/bin/env bash
# Installs this checkout into .venv, unless it is there already.
# usage: install.sh [extra]
set -euo pipefail
cd "$(dirname "$0")/.."
wanted="$(cksum <pyproject.toml) $PWD"
extra=${1:-}

if [[ -f .venv/.installed && $(<.venv/.installed) == "$wanted $extra"* ]]; then exit 0; fi
echo "install.sh: setting up $PWD/.venv" >&2
rm -f .venv/.installed
python3 -I -m venv .venv
.venv/bin/python -P -m pip install --quiet --disable-pip-version-check --editable ".${extra:+[$extra]}"
.venv/bin/python -P -m compileall -q pykaldi_sat # an editable install does not, and every job would pay for it
echo "$wanted $extra" >.venv/.installed
