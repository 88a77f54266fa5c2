// `--launch PARENT_ID OUT_DIR COMMAND...`: runs a user's command, and sees that nothing it starts outlives it or the
// harness. OUT_DIR/journal.bin gets the machine's counters before and after, and how the command ended. The harness
// creates OUT_DIR/stop to have the command asked to end, and stops this process if that takes too long.
#pragma once

#include <string>
#include <vector>

namespace pinprobe {

// `words` are those after `--launch`.
int launchCommand(const std::vector<std::string>& words);

}  // namespace pinprobe
