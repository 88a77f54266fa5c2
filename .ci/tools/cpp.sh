# shellcheck shell=bash
ensure_apt g++ clang-format-14
