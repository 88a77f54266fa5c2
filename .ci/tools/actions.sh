# shellcheck shell=bash
# act runs workflows on this machine, and actionlint checks them.
export ACTIONS_BIN="$PWD/.cache/actions/bin"
{ [ -x "$ACTIONS_BIN/act" ] && [ -x "$ACTIONS_BIN/actionlint" ]; } ||
  micromamba create -q -y -p "$PWD/.cache/actions" -c conda-forge act actionlint
