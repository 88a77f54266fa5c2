# shellcheck shell=bash
# pytest with xdist and a wheel builder, an old pytest, and pytest for Windows. test/harness/program/ looks in these folders.
[ -x .cache/pytest/bin/pytest ] ||
  micromamba create -q -y -p "$PWD/.cache/pytest" -c conda-forge python=3.12 pytest pytest-xdist pytest-forked pip setuptools
[ -x .cache/old-pytest/bin/pytest ] ||
  micromamba create -q -y -p "$PWD/.cache/old-pytest" -c conda-forge python=3.9 pytest=7.0 pluggy=1.0
[ -f .cache/win-python/python.exe ] ||
  micromamba create -q -y -p "$PWD/.cache/win-python" --platform win-64 -c conda-forge python=3.11 pytest
# micromamba lays pure Python packages out for Linux, whatever the platform.
[ -d .cache/win-python/Lib/site-packages/pytest ] ||
  { cp -r .cache/win-python/lib/python3.11/site-packages/. .cache/win-python/Lib/site-packages/ && rm -r .cache/win-python/lib; }
