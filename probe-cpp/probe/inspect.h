// Questions about the machine, asked in processes of their own so that they add no call to a case.
#pragma once

#include "session.h"

namespace pinprobe {

// Notes the driver, its devices and their attributes. Creates no context.
void inspectDriver(Session& session);
// Creates a context and a stream on the device given by --device, and notes its free memory.
void checkDevice(Session& session);

}  // namespace pinprobe
