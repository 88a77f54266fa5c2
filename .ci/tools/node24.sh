# shellcheck shell=bash
# The Node that GitHub's runner gives an action.
export NODE24_BIN="$PWD/.cache/node24/bin"
[ -x "$NODE24_BIN/node" ] || micromamba create -q -y -p "$PWD/.cache/node24" -c conda-forge nodejs=24
