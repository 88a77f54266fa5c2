// For python/pinprobe/leaks.py. None of these starts the driver: before it has started, they do nothing.
#include <exception>

#include "../os/export.h"
#include "trace.h"

namespace pinprobe::tracer {
namespace {

template <typename Action>
void withTrace(Action action) {
  Trace* const trace = ownTrace;
  try {
    action(trace);
  } catch (const std::exception&) {
    if (trace) trace->countDrop();
  }
}

}  // namespace

PINPROBE_EXPORT void pinprobeSetOwner(const char* name) {
  withTrace([&](Trace*) { setOwner(name); });
}

// Whether that owner has a buffer or a pool. The empty name stands for what was pinned outside any test.
PINPROBE_EXPORT int pinprobeHolds(const char* name) {
  bool holds = false;
  withTrace([&](Trace* trace) { holds = trace && trace->countHeldBy(name) > 0; });
  return holds;
}

// Waits for this thread's context, if it has one.
PINPROBE_EXPORT void pinprobeSynchronize() {
  if (Trace* const trace = ownTrace) trace->synchronize();
}

PINPROBE_EXPORT void pinprobeMarkSessionEnd() {
  withTrace([](Trace* trace) {
    if (trace) trace->markSessionEnd();
  });
}

}  // namespace pinprobe::tracer
