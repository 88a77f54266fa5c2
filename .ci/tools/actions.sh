# shellcheck shell=bash
# act runs workflows on this machine, and actionlint checks them.
export ACT_BIN="$PWD/.cache/actions/bin"
{ [ -x "$ACT_BIN/act" ] && [ -x "$ACT_BIN/actionlint" ]; } ||
  micromamba create -q -y -p "$PWD/.cache/actions" -c conda-forge act actionlint
