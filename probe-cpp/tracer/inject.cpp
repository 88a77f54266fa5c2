// The tracer: the driver loads it during cuInit, because CUDA_INJECTION64_PATH names it. It must never change what the
// program does, so it prints nothing, installs no signal handler and lets no exception out.
//
//   PINPROBE_CASE_FOLDER   where the trace and the ledger go
//   PINPROBE_TRACE         `memory` or `all`
//   PINPROBE_INSPECT       `0`, for --no-inspect
//   PINPROBE_HOOKS         `cupti`, to use CUPTI even where the driver's call slots would do
//   PINPROBE_INSPECTOR     the folder python/inspector, unless nothing is to run in Python
//   PINPROBE_HAS_GATE      `1` when the run's pinned memory is judged
//   PINPROBE_LEAK_GATE     `1` when what it leaves behind is
//   PINPROBE_GPU_GATE      `leak` when what is left of GPU memory is judged, else `peak` when its peak is
//   PINPROBE_REFUSE_ABOVE  bytes: the one way in which it does change the program
#include <cstdlib>

#include "../hooks/hooks.h"
#include "../inspector/inspector.h"
#include "../os/export.h"
#include "../os/hot.h"
#include "../stack/stack.h"
#include "libraries.h"
#include "process.h"

namespace pinprobe::tracer {
namespace {

const Settings* settings = nullptr;
std::atomic<bool> awaitsForkedTrace{false};
bool isForked = false;

// The parent's files are still mapped here, and its lock may be held by a thread that did not come along.
void leaveParentsTrace() {
  inspector::abandon();
  ownTrace = nullptr;
  awaitsForkedTrace = isForked = true;
}

void openForkedTrace() {
  try {
    if (awaitsForkedTrace.exchange(false)) ownTrace = Trace::open(*settings, nullptr);
  } catch (const std::exception&) {
    // The driver refuses a forked child's calls, so it holds nothing.
  }
}

Settings readSettings() {
  const std::string limit = os::readVariable("PINPROBE_REFUSE_ABOVE");
  return {os::readVariable("PINPROBE_CASE_FOLDER"), os::readVariable("PINPROBE_TRACE") == "all",
          os::readVariable("PINPROBE_INSPECT") != "0", os::readVariable("PINPROBE_LEAK_GATE") == "1",
          limit.empty() ? std::nullopt : std::optional<uint64_t>(std::strtoull(limit.c_str(), nullptr, 10))};
}

// Notes `trace.hooks`, and `trace.slotsProblem` where the slots were wanted and cannot be used.
bool startHooks(journal::Journal& journal, void* driver) {
  if (!settings->tracesEveryCall && os::readVariable("PINPROBE_HOOKS") != "cupti") {
    const std::string problem = takeSlots(driver);
    journal.note("trace", problem.empty() ? "hooks" : "slotsProblem", problem.empty() ? "slots" : problem);
    if (problem.empty()) return true;
  }
  if (!subscribeToCupti(journal, settings->tracesEveryCall)) return false;
  journal.note("trace", "hooks", "cupti");
  return true;
}

void recordExit() {
  Trace* const trace = ownTrace;
  if (!trace) return;
  // Calls made since another tool replaced a hook may have gone unseen.
  if (!areSlotsIntact()) ++trace->account.header().dropped;
  trace->recordExit();
#ifndef _WIN32
  // On Windows this runs after the program's own static destructors.
  if (settings->hasLeakGate && !isForked) withTrace([](Trace&) { watchLateFrees(findLoadedDriver()); });
#endif
}

void startTracing() {
  settings = new Settings(readSettings());
  void* const driver = findLoadedDriver();
  if (settings->folder.empty() || !driver || !(ownTrace = Trace::open(*settings, driver))) return;
  os::stayLoaded();
  os::afterFork(leaveParentsTrace);
  withTrace([&](Trace& trace) {
    stack::prepare();
    if (!startHooks(trace.journal, driver)) trace.noteGap("is empty, because its driver calls could not be traced");
    listenToDriverLog(driver);
    lookAtNewLibraries(trace);
    inspector::configure(os::readVariable("PINPROBE_INSPECTOR"), os::readVariable("PINPROBE_HAS_GATE") == "1",
                         os::readVariable("PINPROBE_GPU_GATE"));
    inspector::startIfPythonRuns();
  });
  os::watchExitCode([](int code, void*) {
    if (Trace* const trace = ownTrace) trace->recordExitCode(code & 255);
  });
  std::atexit(recordExit);
}

}  // namespace

PINPROBE_HOT CallInFlight enterCall(const CallType& type, const void* parameters, const CallSite& site) {
  if (Trace* const trace = ownTrace; trace && trace->countPlainSynchronize(type)) return {};
  if (!ownTrace) openForkedTrace();
  CallInFlight flight;
  withTrace([&](Trace& trace) {
    // In a forked child, the loader's lock may be held by a thread that did not come along.
    if (type.isMemoryCall && !isForked) lookAtNewLibraries(trace);
    flight = trace.enter(type, parameters, site);
  });
  return flight;
}

PINPROBE_HOT void exitCall(const CallType& type, const void* parameters, const CallInFlight& flight, cu::Status status,
                           const CallSite& site) {
  if (flight.sequence == 0 && status != cu::kOutOfMemory) return;
  withTrace([&](Trace& trace) { trace.exit(type, parameters, flight, status, site); });
}

// Always 1, for success: a process that cannot be traced must still run.
PINPROBE_EXPORT int InitializeInjection() {
  static std::atomic<bool> started{false};
  try {
    if (!started.exchange(true)) startTracing();
  } catch (const std::exception&) {
    // The harness sees a trace with no `trace.hooks`, or none at all.
  }
  return 1;
}

}  // namespace pinprobe::tracer
