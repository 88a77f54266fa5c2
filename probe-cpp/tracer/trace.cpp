#include "trace.h"

#include "../inspector/inspector.h"
#include "command.h"
#include "process.h"

namespace pinprobe::tracer {
namespace {

using ledger::Memory;

// The longer the ring, the more of a process's history a reproducer can replay. The harness removes the traces of
// processes that ended with nothing to tell, and cuts the others down to what they hold.
constexpr journal::Capacity kTraceSizes[] = {
    {1 << 16, 0, 512 << 10},  // 12.5 MiB
    {1 << 12, 0, 512 << 10},  // 1.3 MiB
    {1 << 7, 0, 40 << 10},    // 64 KiB
    {1 << 4, 0, 12 << 10},    // under 16 KiB, like a new ledger
};

// Only the first failed frees get a record and a stack.
constexpr uint64_t kMostFailedFrees = 64;
// What every call answers while the process exits.
constexpr cu::Status kDeinitialized = 4;

// Where the disk or `ulimit -f` has no room for one size, it takes the next.
bool openTraceFile(journal::Journal& journal, const std::string& folder, bool isWorker, bool isForked) {
  const std::vector<std::string> taken = os::listFolder(folder);
  const std::string path = folder + "/" + chooseOwnFileName(taken, "trace");
  const size_t others = countFiles(taken, "trace");
  // A forked child gets little, because the driver refuses its calls.
  const size_t first = isForked || others >= 24 ? 2 : others >= (isWorker ? 16u : 3u) ? 1 : 0;
  std::string error;
  for (size_t size = first; size < std::size(kTraceSizes); ++size) {
    if (journal.open(path, kTraceSizes[size], os::Open::New, error)) return true;
  }
  return false;
}

bool asksForGpuMemory(const Decoded& call, const Holdings& holdings) {
  return call.made && call.entry.bytes > 0 && holdings.memoryOf(call) == Memory::Gpu;
}

bool mayReserve(const Decoded& call) {
  return call.reserver || call.effect == Effect::OnStream || call.effect == Effect::FromPool;
}

uint32_t ownThread() {
  static thread_local const uint32_t thread = os::threadId();
  return thread;
}

}  // namespace

void noteStart(journal::Journal& journal) {
  static const bool opened = (os::openCounters(), true);
  if (opened) evidence::captureCounters(journal, "start");
}

Trace* Trace::open(const Settings& settings, void* driver) {
  auto* const trace = new Trace(settings);
  const std::string name = nameProcess();
  startWatchingTests();
  if (!trace->account.open(settings.folder, name)) {
    delete trace;
    return nullptr;
  }
  if (!openTraceFile(trace->journal, settings.folder, !name.empty(), !driver)) {
    trace->noteGap("is empty, because there was no room for the trace");
    delete trace;
    return nullptr;
  }
  if (settings.hasLeakGate) {
    trace->account.note("command", formatCommand(os::readOwnCommand()));
    trace->account.note("folder", os::currentFolder());
  }
  if (!driver) return trace;
  noteStart(trace->journal);
  // A program may set this itself, so only its own process knows it.
  const std::string xlaLimit = os::readVariable("XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB");
  if (!xlaLimit.empty()) trace->journal.note("trace", "xlaHostLimit", xlaLimit.substr(0, 20));
  for (const std::string name :
       {"CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION", "CUPY_GPU_MEMORY_LIMIT"}) {
    const std::string value = os::readVariable(name.c_str());
    if (!value.empty()) trace->account.note("variable." + name, value.substr(0, 2000));
  }
  // These decide which GPU an ordinal means.
  for (const char* variable : {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"}) {
    trace->journal.note("variable", variable, os::readVariable(variable).substr(0, 1000));
  }
  trace->driver_ = cu::bindApi(driver);
#ifndef _WIN32
  // It can only fail here, and would leave a line in the driver's log.
  trace->driver_->cuDeviceGetLuid = nullptr;
#endif
  exchangeCaptureMode =
      reinterpret_cast<decltype(exchangeCaptureMode)>(os::findSymbol(driver, "cuThreadExchangeStreamCaptureMode"));
  return trace;
}

CallInFlight Trace::enter(const CallType& type, const void* parameters, const CallSite& site) {
  CallInFlight flight;
  Decoded call = type.decode(parameters);
  if (call.effect == Effect::Synchronize) {
    account.header().steps.fetch_add(1, std::memory_order_relaxed);
    // A program may synchronize millions of times, and would push its allocations out of the ring.
    const auto hasPendingWork = [&](Holdings& holdings) { return holdings.hasPendingWork(call.stream); };
    if (!everyCall_ && !account.withHoldings(hasPendingWork)) return flight;
  } else if (call.effect == Effect::OtherNode && !everyCall_) {
    return flight;
  } else if (call.effect == Effect::EndCapture) {
    // A capture that went wrong ends too, with an error.
    account.withHoldings([&](Holdings& holdings) { holdings.endCapture(call.stream); });
  }
  if (call.stream != 0 && call.effect != Effect::Synchronize) hasUsedStreams_ = true;
  if (wall_.limit() && call.size) {
    account.withHoldings([&](Holdings& holdings) {
      if (!holdings.takes(call)) return;
      flight.isRefused = !wall_.admit(call.entry.bytes, holdings.pinnedBytes());
      if (!flight.isRefused) flight.admittedBytes = call.entry.bytes;
    });
  }
  flight.sequence = begin(call).sequence;
  if (driver_ && mayReserve(call)) startMeasuring(call, site, flight);
  return flight;
}

void Trace::startMeasuring(const Decoded& call, const CallSite& site, CallInFlight& flight) {
  const std::optional<cu::Device> device = call.reserver ? 0 : site.device();
  if (!device) return;
  account.withHoldings([&](Holdings& holdings) {
    flight.reserver = holdings.reserverOf(call, *device);
    if (flight.reserver) flight.addressSpaceBefore = holdings.reservations.beforeCall(*flight.reserver);
  });
}

void Trace::exit(const CallType& type, const void* parameters, const CallInFlight& flight, cu::Status status,
                 const CallSite& site) {
  Decoded call = type.decode(parameters);
  const uint64_t made = status == cu::kSuccess && call.made ? *call.made : 0;
  // Other threads may have turned the ring while this call ran.
  journal::Record* const begun = journal.find(flight.sequence);
  journal::Record& record = begun ? *begun : begin(call);
  journal.end(record, status, made, call.poolCap.value_or(call.entry.bytes));
  if ((call.reserver = flight.reserver)) {
    account.withHoldings([&](Holdings& holdings) {
      holdings.reservations.afterCall(*call.reserver, flight.addressSpaceBefore, status == cu::kSuccess);
    });
  }
  // The call would have given these two without the refusal too.
  const bool wasTurnedAway = status == cu::kInvalidContext || status == kDeinitialized;
  if (flight.isRefused && status != cu::kOutOfMemory && !wasTurnedAway) {
    account.note("notRefused", std::string(call.entry.api->text) + " " + std::to_string(status));
  }
  if (status == cu::kSuccess) {
    if (type.isMemoryCall) recordSuccess(call, made, flight, site);
    return;
  }
  account.withHoldings([&](Holdings&) { wall_.leave(flight.admittedBytes); });
  if (call.effect == Effect::Unpin || call.effect == Effect::Free)
    account.giveUp(call.handle, status == kDeinitialized);
  if (status == kDeinitialized) return;
  unwrittenAtFailure_ = os::countUnwrittenOutput();
  const auto isPin = [&](Holdings& holdings) { return holdings.takes(call) && call.effect != Effect::CreatePool; };
  // The driver may be given addresses that were freed while still registered.
  const auto mayClash = [&](Holdings& holdings) { return status == cu::kAlreadyMapped && holdings.allocates(call); };
  if (status == cu::kOutOfMemory || account.withHoldings(isPin) || account.withHoldings(mayClash)) {
    recordFailure(call, record, flight);
  } else if (account.withHoldings([&](Holdings& holdings) { return holdings.frees(call); })) {
    recordFailedFree(call, status);
  }
}

// For a pool that was made before tracing began, or by a call that CUPTI is too old to name.
void Trace::learnPool(const Decoded& call, uint64_t address, uint64_t sequence, const CallSite& site) {
  Decoded lookup;
  lookup.entry.api = call.entry.api;
  lookup.effect = Effect::FindPool;
  lookup.poolCap = 0;
  lookup.memory = site.memoryAt(address);
  if (!lookup.memory) return noteGap("lacks allocations from a pool that the tracer did not see made");
  account.withHoldings([&](Holdings& holdings) {
    holdings.apply(lookup, {call.handle, nullptr, 0, false, sequence, sequence});
  });
}

void Trace::recordSuccess(const Decoded& call, uint64_t made, const CallInFlight& flight, const CallSite& site) {
  const auto knowsPool = [&](Holdings& holdings) { return holdings.knowsPool(call.handle); };
  if (call.effect == Effect::FromPool && !account.withHoldings(knowsPool)) learnPool(call, made, flight.sequence, site);
  Success success{made, nullptr, 0, false, flight.sequence, 0};
  bool takes = false;
  std::optional<Memory> allocated;
  std::optional<cu::Device> device;
  account.withHoldings([&](Holdings& holdings) {
    takes = holdings.takes(call);
    if (holdings.allocates(call)) allocated = holdings.memoryOf(call);
    device = holdings.deviceOf(call);
  });
  if (allocated) {
    if (call.effect == Effect::Allocate || call.effect == Effect::CreateArray) success.context = site.context();
    if (!device) device = site.device();
    success.holder = account.identifyAllocator(call, *allocated, device.value_or(0));
  } else if (takes) {
    const char* const cache = call.effect == Effect::Pin ? findRequestingCache() : nullptr;
    success.context = call.effect == Effect::Pin ? site.context() : nullptr;
    success.isForCache = cache != nullptr;
    success.holder = cache ? account.findIdleHolder(cache) : account.identifyCaller(call, Memory::Pinned, findOwner());
    if (!cache) account.header().steps.fetch_add(1, std::memory_order_relaxed);
  }
  const uint64_t timeNs = account.record(ledger::Type::Change, [&](Holdings& holdings) -> Changes& {
    wall_.leave(flight.admittedBytes);
    failures.noteRecoveries(journal, call, holdings);
    if (asksForGpuMemory(call, holdings)) failures.noteGpuRequest(journal, call, true, std::nullopt);
    success.newestSequence = journal.header().lastSequence;
    return holdings.apply(call, success);
  });
  if (!takes && !allocated) return;
  account.lookAtNeighbours(timeNs);
  inspector::startIfPythonRuns();
}

void Trace::recordFailure(const Decoded& call, const journal::Record& record, const CallInFlight& flight) {
  const auto captureEvidence = [&](Holdings& holdings) {
    const std::optional<uint64_t> imposedLimit = flight.isRefused ? wall_.limit() : std::nullopt;
    return failures.keep(journal, {record, call, imposedLimit}, holdings, driver_ ? &*driver_ : nullptr);
  };
  // The evidence comes before the stack, because it needs no heap. But only the stack can confirm a repeat.
  std::optional<uint32_t> number;
  std::optional<Memory> memory;
  account.withHoldings([&](Holdings& holdings) {
    if (cu::isOutOfMemory(call.entry.api->text, record.status)) ++journal.header().oomCount;
    memory = holdings.memoryOf(call);
    if (!failures.mayRepeatLast(record, call)) number = captureEvidence(holdings);
  });
  const Owner test = findRunningTest();
  const uint32_t holder = account.identifyCaller(call, memory.value_or(Memory::Gpu), test);
  account.withHoldings([&](Holdings& holdings) {
    if (!number && !failures.wasLastMadeBy(holder)) number = captureEvidence(holdings);
    if (number) failures.noteCaller(*number, holder, test.name);
    if (asksForGpuMemory(call, holdings)) failures.noteGpuRequest(journal, call, false, number);
  });
  if (!number) return;
  const uint64_t address = call.start ? call.handle : 0;
  const uint64_t timeNs = account.recordFailure(ledger::Type::FailedCall,
                                                {{}, 0, holder, record.status, address, call.entry.bytes, *number, 0});
  if (memory == Memory::Pinned) return inspector::walkAtFailure();
  // These take only address space.
  if (call.poolCap || call.effect == Effect::ReserveRange) return;
  recordGauge(account.withHoldings([&](Holdings& holdings) { return holdings.deviceOf(call); }), timeNs);
  inspector::walkGpuAtFailure(false);
}

void Trace::recordFailedFree(const Decoded& call, cu::Status status) {
  if (account.withHoldings([&](Holdings&) { return ++account.header().failedFreeCount; }) > kMostFailedFrees) return;
  const uint32_t holder = account.identifyCaller(call, Memory::Pinned, findRunningTest());
  account.recordFailure(ledger::Type::FailedFree, {{}, 0, holder, status, call.handle, 0, 0, 0});
}

void Trace::endContext(cu::Context context, uint64_t sequence) { account.endContext(context, sequence, findOwner()); }

void Trace::synchronize() {
  if (driver_ && driver_->cuCtxSynchronize) driver_->cuCtxSynchronize();
}

// These two take no lock. On Windows the thread that held it may have been ended already, and on Linux a signal
// handler may have called exit() in that thread.
void Trace::recordExit() {
  journal.recordEnding(journal::Ending::Completed);
  account.header().exitNs = journal::monotonicNs();
}

void Trace::recordExitCode(int code) {
  journal.note("trace", "exitCode", static_cast<uint64_t>(code));
  // These lines are from before the failure, and are about to be written after whatever it said on stderr.
  const uint64_t unwritten = os::countUnwrittenOutput();
  if (unwritten > 0 && unwritten == unwrittenAtFailure_) journal.note("trace", "lateOutput", unwritten);
}

// Every call is tolerated: a status is the program's to judge.
journal::Record& Trace::begin(Decoded& call) {
  call.entry.thread = ownThread();
  call.entry.flags = journal::kTolerated;
  return journal.begin(call.entry);
}

}  // namespace pinprobe::tracer
