#!/usr/bin/env bash
# Sets up .venv, then runs the linters and the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
local/install.sh test
export PATH=$PWD/.venv/bin:$PATH

ruff check .
ruff format --check .
shellcheck ./*.sh steps/*.sh local/*.sh local/*/*.sh tests/*.sh .ci/run
mypy & # beside the tests, since its first run keeps one core busy for over a minute
types=$!
pytest -q -n auto --dist worksteal "$@"
wait "$types"
