// The tracer: the driver loads it during cuInit, because CUDA_INJECTION64_PATH names it. It must never change what the
// program does, so it prints nothing, installs no signal handler and lets no exception out.
//
//   PINPROBE_CASE_FOLDER  where the trace goes
//   PINPROBE_TRACE        `memory` or `all`
//   PINPROBE_REFUSE_ABOVE  bytes: the one way in which it does change the program. See wall.h
#include <cerrno>
#include <cstdlib>
#include <exception>

#include "../os/export.h"
#include "../stack/stack.h"
#include "cupti.h"
#include "locate.h"
#include "trace.h"

namespace pinprobe::tracer {
namespace {

using cupti::kMostIds;

CallType callTypes[kMostIds];

const std::string* traceFolder = nullptr;
bool tracesEveryCall = false;
std::atomic<bool> awaitsForkedTrace{false};

// The parent's file is still mapped here, and its lock may be held by a thread that did not come along.
void leaveParentsTrace() {
  ownTrace = nullptr;
  awaitsForkedTrace = true;
}

Trace* currentTrace() {
  if (!ownTrace && awaitsForkedTrace.exchange(false)) ownTrace = Trace::open(*traceFolder, tracesEveryCall, true);
  return ownTrace;
}

void onDriverCall(Trace* trace, const CallType& type, const cupti::CallbackData& data) {
  if (data.callbackSite == cupti::kEnter) {
    *data.correlationData = trace ? trace->enter(type, data.functionParams) : 0;
  } else if (trace && data.functionReturnValue) {
    const cu::Status status = *static_cast<const cu::Status*>(data.functionReturnValue);
    trace->exit(type, data.functionParams, *data.correlationData, status, data.context);
  }
}

void onCallback(void*, int domain, uint32_t id, const void* data) {
  // The queries after an OOM are driver calls too.
  static thread_local bool isInside = false;
  if (isInside) return;
  const int savedErrno = errno;
  isInside = true;
  try {
    Trace* const trace = currentTrace();
    if (domain == cupti::kDriverDomain && id < kMostIds) {
      onDriverCall(trace, callTypes[id], *static_cast<const cupti::CallbackData*>(data));
    } else if (trace && domain == cupti::kResourceDomain && id == cupti::kContextEnding) {
      trace->endContext(*static_cast<const cu::Context*>(data));
    }
  } catch (const std::exception&) {
    // No heap was left to list a buffer. The call itself is in the journal.
    if (Trace* const trace = ownTrace) trace->countDrop();
  }
  isInside = false;
  errno = savedErrno;
}

template <typename Function>
Function* findIn(void* library, const char* name) {
  return reinterpret_cast<Function*>(os::findSymbol(library, name));
}

// CUPTI's result, or -1 when the library is not one.
cupti::Result subscribeTo(void* library) {
  const auto subscribe = findIn<cupti::Subscribe>(library, "cuptiSubscribe");
  const auto enable = findIn<cupti::EnableCallback>(library, "cuptiEnableCallback");
  const auto getName = findIn<cupti::GetCallbackName>(library, "cuptiGetCallbackName");
  if (!subscribe || !enable || !getName) return -1;
  cupti::Subscriber subscriber = nullptr;
  if (const cupti::Result refusal = subscribe(&subscriber, onCallback, nullptr)) return refusal;
  // This tells of a reset, a last release and a destroy alike, whoever holds the references.
  enable(1, subscriber, cupti::kResourceDomain, cupti::kContextEnding);
  cupti::Result result = -1;
  for (uint32_t id = 1; id < kMostIds; ++id) {
    const char* name = nullptr;
    if (getName(cupti::kDriverDomain, id, &name) != cupti::kSuccess || !name) continue;
    callTypes[id] = describeSymbol(name);
    if (!tracesEveryCall && !callTypes[id].isMemoryCall) continue;
    const cupti::Result enabled = enable(1, subscriber, cupti::kDriverDomain, id);
    if (result != cupti::kSuccess) result = enabled;
  }
  return result;
}

// Notes `trace.cupti`. Or else `trace.problem` and `trace.cuptiStatus`, as subscribeTo gives it, and returns false.
bool attachToCupti(journal::Journal& journal) {
  std::string problem = "CUPTI was not found in a CUDA toolkit or in pip's nvidia packages";
  // The best candidate that refused tells more than any after it.
  cupti::Result status = -1;
  for (const std::string& path : listCuptiCandidates()) {
    std::string error;
    void* const library = os::loadDriverLibrary(path, error);
    if (!library) {
      if (status < 0 && path.find_first_of("/\\") != std::string::npos) problem = "CUPTI could not be loaded: " + error;
      continue;
    }
    const cupti::Result result = subscribeTo(library);
    if (result == cupti::kSuccess) {
      journal.note("trace", "cupti", path);
      return true;
    }
    if (result == cupti::kAlreadySubscribed) {
      status = result;
      problem = "another tool already holds CUPTI, which takes one subscriber";
      break;
    }
    if (status >= 0) continue;
    status = result;
    problem = path + (result < 0 ? " is not CUPTI" : " refused with CUPTI error " + std::to_string(result));
  }
  journal.note("trace", "problem", problem);
  journal.note("trace", "cuptiStatus", std::to_string(status));
  return false;
}

void startTracing() {
  traceFolder = new std::string(readVariable("PINPROBE_CASE_FOLDER"));
  tracesEveryCall = readVariable("PINPROBE_TRACE") == "all";
  if (traceFolder->empty() || !(ownTrace = Trace::open(*traceFolder, tracesEveryCall, false))) return;
  os::stayLoaded();
  os::afterFork(leaveParentsTrace);
  stack::prepare();
  if (!attachToCupti(ownTrace.load()->journal)) ownTrace.load()->countDrop();
  os::watchExitCode([](int code, void*) {
    if (Trace* const trace = ownTrace) trace->recordExitCode(code & 255);
  });
  std::atexit([] {
    if (Trace* const trace = ownTrace) trace->recordExit();
  });
}

}  // namespace

// Always 1, for success: a process that cannot be traced must still run.
PINPROBE_EXPORT int InitializeInjection() {
  static std::atomic<bool> started{false};
  try {
    if (!started.exchange(true)) startTracing();
  } catch (const std::exception&) {
    // The harness sees a trace with no `trace.cupti`, or none at all.
  }
  return 1;
}

}  // namespace pinprobe::tracer
