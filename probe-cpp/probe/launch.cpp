#include "launch.h"

#include <cstdio>

#include "../evidence/capture.h"
#include "../plan/words.h"

namespace pinprobe {

int launchCommand(const std::vector<std::string>& words) {
  const auto parent = words.size() >= 3 ? plan::parseNumber(words[0], false) : std::nullopt;
  if (!parent) {
    std::fputs("pinprobe-probe: --launch needs the parent's id, an output folder and a command\n", stderr);
    return 2;
  }
  journal::Journal journal;
  std::string error;
  const std::string path = words[1] + "/journal.bin";
  if (!journal.open(path, {1, 0, 8 << 10}, os::Open::New, error)) {
    std::fprintf(stderr, "Cannot write %s: %s\n", path.c_str(), error.c_str());
    return 2;
  }
  os::openCounters();
  evidence::captureCounters(journal, "start");

  const os::TreeEnding ending =
      os::runTree({words.begin() + 2, words.end()}, static_cast<uint32_t>(*parent), words[1] + "/stop");
  if (ending.kind == os::TreeEnding::Exited) journal.note("command", "exitCode", ending.code);
  if (ending.kind == os::TreeEnding::Signalled) journal.note("command", "signal", ending.code);
  if (ending.kind == os::TreeEnding::NotStarted) journal.note("command", "notStarted", ending.reason);
  evidence::captureCounters(journal, "end");
  // Helpers such as Python's resource tracker end by themselves, a moment after the command.
  const bool stopped = ending.kind == os::TreeEnding::Stopped;
  if (os::endTree(stopped ? 0 : 500) && !stopped) journal.note("command", "leftovers", 1);
  journal.recordEnding(journal::Ending::Completed);
  return 0;
}

}  // namespace pinprobe
