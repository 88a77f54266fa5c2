# shellcheck shell=bash
# Wine with Windows' own Node, the cross compiler, and clang-cl. test/support/wine.ts looks in these two folders.
ensure_apt wine wine64 g++-mingw-w64-x86-64-posix clang-14 clang-tools-14
[ -f .cache/win-node/node.exe ] ||
  micromamba create -q -y -p "$PWD/.cache/win-node" --platform win-64 -c conda-forge nodejs=22
[ -f .cache/wine/ready ] || (
  export WINEPREFIX="$PWD/.cache/wine" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=;winedbg.exe=d'
  # Node refuses to start on Wine's default, Windows 7.
  wineboot -i && wine winecfg -v win10 && wineserver -w && touch "$WINEPREFIX/ready"
) </dev/null
