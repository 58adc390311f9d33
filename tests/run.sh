#!/usr/bin/env bash
# Sets up .venv, then runs the linters and the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
local/install.sh test
export PATH=$PWD/.venv/bin:$PATH

ruff check .
ruff format --check .
mypy
shellcheck ./*.sh steps/*.sh local/*.sh local/*/*.sh tests/*.sh .ci/run
pytest -q -n auto "$@"
