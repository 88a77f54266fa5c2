# shellcheck shell=bash
# zig builds a release's Linux binaries against an old glibc. scripts/release/compilers.ts looks in this folder.
[ -x .cache/zig/bin/zig ] || micromamba create -q -y -p "$PWD/.cache/zig" -c conda-forge zig=0.15.2
