#include "trace.h"

#include <algorithm>

#include "locate.h"

namespace pinprobe::tracer {
namespace {

// 12.5 MiB for each of the first processes, and 1.3 MiB for any more that run beside them. A forked child gets little:
// the driver refuses its calls.
constexpr journal::Capacity kLarge{1 << 16, 0, 512 << 10};
constexpr journal::Capacity kSmall{1 << 12, 0, 512 << 10};
constexpr journal::Capacity kForked{1 << 7, 0, 8 << 10};
constexpr ptrdiff_t kMostLarge = 16;

journal::Capacity chooseCapacity(const std::string& folder) {
  const std::vector<std::string> names = os::listFolder(folder);
  const auto isTrace = [](const std::string& name) { return name.rfind("trace-", 0) == 0; };
  return std::count_if(names.begin(), names.end(), isTrace) < kMostLarge ? kLarge : kSmall;
}

}  // namespace

bool openOwnJournal(journal::Journal& journal, const std::string& folder, const char* stem,
                    journal::Capacity capacity) {
  const std::vector<std::string> taken = os::listFolder(folder);
  const std::string first = std::string(stem) + "-" + std::to_string(os::processId());
  std::string name = first + ".bin", error;
  for (int copy = 2; std::count(taken.begin(), taken.end(), name); ++copy) {
    name = first + "-" + std::to_string(copy) + ".bin";
  }
  return journal.open(folder + "/" + name, capacity, os::Open::New, error);
}

void noteStart(journal::Journal& journal) {
  static const bool opened = (os::openCounters(), true);
  if (opened) evidence::captureCounters(journal, "start");
}

Trace* Trace::open(const std::string& folder, bool everyCall, bool forked) {
  auto* const trace = new Trace;
  if (!openOwnJournal(trace->journal, folder, "trace", forked ? kForked : chooseCapacity(folder))) {
    delete trace;
    return nullptr;
  }
  trace->everyCall_ = everyCall;
  if (forked) return trace;
  noteStart(trace->journal);
  void* const driver = findLoadedDriver();
  trace->driver_ = driver ? cu::bindApi(driver) : cu::Api{};
#ifndef _WIN32
  // It can only fail here, and would leave a line in the driver's log.
  trace->driver_->cuDeviceGetLuid = nullptr;
#endif
  if (driver) {
    exchangeCaptureMode =
        reinterpret_cast<decltype(exchangeCaptureMode)>(os::findSymbol(driver, "cuThreadExchangeStreamCaptureMode"));
  }
  return trace;
}

uint64_t Trace::enter(const CallType& type, const void* parameters) {
  Decoded call = type.decode(parameters);
  if (call.effect == Effect::Synchronize && !everyCall_) {
    // A program may synchronize millions of times, and would push its allocations out of the ring.
    const std::lock_guard<std::mutex> guard(lock_);
    if (!holdings_.hasPendingWork(call.stream)) return 0;
  } else if (call.effect == Effect::CreatePool && driver_) {
    const std::lock_guard<std::mutex> guard(lock_);
    if (holdings_.needsMeasuring(call)) addressSpaceBefore_ = os::usage().addressSpace;
  }
  return begin(call).sequence;
}

void Trace::exit(const CallType& type, const void* parameters, uint64_t ticket, cu::Status status) {
  const bool outOfMemory = status == cu::kOutOfMemory;
  if (ticket == 0 && !outOfMemory) return;
  Decoded call = type.decode(parameters);
  const uint64_t made = status == cu::kSuccess && call.made ? *call.made : 0;
  // Other threads may have turned the ring while this call ran.
  journal::Record* const begun = journal.find(ticket);
  journal::Record& record = begun ? *begun : begin(call);
  journal.end(record, status, made, call.poolCap.value_or(call.entry.bytes));
  if (!outOfMemory && (status != cu::kSuccess || !type.isMemoryCall)) return;

  const std::lock_guard<std::mutex> guard(lock_);
  if (outOfMemory) return ooms_.recordFailure(journal, record, call, holdings_, driver_ ? &*driver_ : nullptr);
  if (driver_ && holdings_.needsMeasuring(call)) {
    const uint64_t after = os::usage().addressSpace;
    const bool grew = after > addressSpaceBefore_ && after != os::kUnavailable;
    if (grew) holdings_.setReservation(call, after - addressSpaceBefore_);
  }
  ooms_.recordSuccess(journal, call, holdings_);
  holdings_.apply(call, made);
}

// Every call is tolerated: a status is the program's to judge.
journal::Record& Trace::begin(Decoded& call) {
  static thread_local const uint32_t thread = os::threadId();
  call.entry.thread = thread;
  call.entry.flags = journal::kTolerated;
  return journal.begin(call.entry);
}

}  // namespace pinprobe::tracer
