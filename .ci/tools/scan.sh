# shellcheck shell=bash
python3 -c 'import pytest' 2>/dev/null || ensure_apt python3-pytest
