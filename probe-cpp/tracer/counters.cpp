// For the pytest plugin, which reads the OS's counters into `counters-PID.bin` before fixtures are torn down, and keeps
// its progress in `progress-PID.bin`. These need neither CUPTI nor a driver.
#include <exception>

#include "../os/export.h"
#include "process.h"
#include "trace.h"

namespace pinprobe::tracer {
namespace {

constexpr journal::Capacity kCountersJournal{1, 0, 128 << 10};
constexpr size_t kLogEndBytes = 300;
journal::Journal countersJournal;
uint32_t countersOwner = 0;

// Empty outside a case.
std::string chooseOwnPath(const char* stem) {
  const std::string folder = os::readVariable("PINPROBE_CASE_FOLDER");
  return folder.empty() ? "" : folder + "/" + chooseOwnFileName(os::listFolder(folder), stem);
}

}  // namespace

// Call it early: at a failure there may be no descriptor or address space left.
PINPROBE_EXPORT void pinprobeOpenCounters() {
  try {
    std::string error;
    if (!countersJournal.open(chooseOwnPath("counters"), kCountersJournal, os::Open::New, error)) return;
    noteStart(countersJournal);
    countersOwner = os::processId();
  } catch (const std::exception&) {
    // The failure is then reported without counters.
  }
}

// See python/pinprobe/progress.py. Null when the file cannot be made.
PINPROBE_EXPORT void* pinprobeMapProgressFile(unsigned size) {
  try {
    std::string error;
    return os::mapFile(chooseOwnPath("progress"), size, os::Open::New, error);
  } catch (const std::exception&) {
    return nullptr;
  }
}

// Notes the counters under `oomINDEX.failure`, until the file is full.
PINPROBE_EXPORT void pinprobeCaptureCounters(unsigned index) {
  if (countersOwner != os::processId()) return;
  char prefix[16];
  journal::Journal own = scopeToFailure(countersJournal, index, prefix);
  evidence::captureCounters(own, "failure");
  // With no trace, only the end of the driver's log says which call failed.
  try {
    if (void* const driver = ownTrace ? nullptr : findLoadedDriver()) {
      evidence::captureDriverLog(own, cu::bindApi(driver), kLogEndBytes);
    }
  } catch (const std::bad_alloc&) {
  }
  withTrace([](Trace& trace) { trace.recordReportedOom(); });
}

}  // namespace pinprobe::tracer
