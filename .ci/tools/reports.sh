# shellcheck shell=bash
ensure_apt chromium libxml2-utils
