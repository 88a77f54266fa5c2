// A second process, for the work that CUDA wants done from outside. It is this executable again, it writes to the same
// journal, and it ends with the process that started it.
#pragma once

#include "session.h"

namespace pinprobe {

// Starts a helper with this role flag, and waits until it delivers. Ends the process if the helper fails or dies.
void callHelper(Session& session, const char* role, uint64_t value, uint64_t device = 0);
// In the helper: lets the waiting process go on.
void deliver(Session& session);

// The two roles.
[[noreturn]] void controlCheckpoint(Session& session);
[[noreturn]] void exportDeviceBuffer(Session& session);

}  // namespace pinprobe
