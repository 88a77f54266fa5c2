# shellcheck shell=bash
ensure_apt clang-14 libclang-rt-14-dev
