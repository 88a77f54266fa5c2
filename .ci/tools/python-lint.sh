# shellcheck shell=bash
# ruff, and mypy with the pytest whose types the plugin uses.
export PYTHON_LINT_BIN="$PWD/.cache/python-lint/bin"
[ -x "$PYTHON_LINT_BIN/mypy" ] ||
  micromamba create -q -y -p "$PWD/.cache/python-lint" -c conda-forge python=3.12 ruff mypy pytest
