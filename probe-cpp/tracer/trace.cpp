#include "trace.h"

#include <algorithm>

#include "locate.h"

namespace pinprobe::tracer {
namespace {

// The longer the ring, the more of a process's history a reproducer can replay. The harness removes the traces of
// processes that ended with nothing to tell, so those that are there mostly belong to processes that still run.
constexpr journal::Capacity kLarge{1 << 16, 0, 512 << 10};  // 12.5 MiB
constexpr journal::Capacity kSmall{1 << 12, 0, 512 << 10};  // 1.3 MiB
constexpr journal::Capacity kTiny{1 << 7, 0, 40 << 10};     // 64 KiB

// Only the first failures of each kind get a record and a stack.
constexpr uint64_t kMostFailuresKept = 64;
// Each OOM in the ledger is a moment that thinning must keep. Later ones have evidence, but no stack and no holders.
constexpr unsigned kMostOomsInLedger = 1 << 14;
// What every call answers while the process exits.
constexpr cu::Status kDeinitialized = 4;

journal::Capacity chooseCapacity(const std::string& folder, bool isWorker) {
  const std::vector<std::string> names = os::listFolder(folder);
  const auto count =
      std::count_if(names.begin(), names.end(), [](const auto& name) { return name.rfind("trace-", 0) == 0; });
  if (count < (isWorker ? 16 : 3)) return kLarge;
  return count < 24 ? kSmall : kTiny;
}

std::string chooseOwnPath(const std::string& folder, const char* stem) {
  const std::vector<std::string> taken = os::listFolder(folder);
  const std::string first = std::string(stem) + "-" + std::to_string(os::processId());
  std::string name = first + ".bin";
  for (int copy = 2; std::count(taken.begin(), taken.end(), name); ++copy) {
    name = first + "-" + std::to_string(copy) + ".bin";
  }
  return folder + "/" + name;
}

// Of the call that this thread is in.
struct Measured {
  std::optional<evidence::Reserver> reserver;
  uint64_t before = os::kUnavailable;
};
thread_local Measured measured;

bool mayReserve(const Decoded& call) {
  return call.reserver || call.effect == Effect::OnStream || call.effect == Effect::FromPool;
}

uint32_t ownThread() {
  static thread_local const uint32_t thread = os::threadId();
  return thread;
}

}  // namespace

bool openOwnJournal(journal::Journal& journal, const std::string& folder, const char* stem,
                    journal::Capacity capacity) {
  std::string error;
  return journal.open(chooseOwnPath(folder, stem), capacity, os::Open::New, error);
}

void noteStart(journal::Journal& journal) {
  static const bool opened = (os::openCounters(), true);
  if (opened) evidence::captureCounters(journal, "start");
}

Trace* Trace::open(const std::string& folder, bool everyCall, bool forked) {
  auto* const trace = new Trace;
  const std::string name = nameProcess();
  if (!trace->ledger_.file.open(chooseOwnPath(folder, "ledger"), name)) {
    delete trace;
    return nullptr;
  }
  // A forked child gets little: the driver refuses its calls.
  if (!openOwnJournal(trace->journal, folder, "trace", forked ? kTiny : chooseCapacity(folder, !name.empty()))) {
    trace->countDrop();
    delete trace;
    return nullptr;
  }
  trace->everyCall_ = everyCall;
  if (forked) return trace;
  noteStart(trace->journal);
  // A program may set this itself, so only its own process knows it.
  const std::string xlaLimit = readVariable("XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB");
  if (!xlaLimit.empty()) trace->journal.note("trace", "xlaHostLimit", xlaLimit.substr(0, 20));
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
  } else if (call.effect == Effect::OtherNode && !everyCall_) {
    return 0;
  } else if (call.effect == Effect::EndCapture) {
    // A capture that went wrong ends too, with an error.
    const std::lock_guard<std::mutex> guard(lock_);
    holdings_.endCapture(call.stream);
  }
  if (wall_.limit() && call.size) {
    const std::lock_guard<std::mutex> guard(lock_);
    if (holdings_.takes(call)) wall_.admit(call, holdings_.pinnedBytes());
  }
  const uint64_t ticket = begin(call).sequence;
  startMeasuring(call);
  return ticket;
}

void Trace::startMeasuring(const Decoded& call) {
  if (!mayReserve(call)) return;
  measured = {};
  if (!driver_) return;
  cu::Device device = 0;
  std::unique_lock<std::mutex> guard(lock_);
  if (!holdings_.reserverOf(call, device)) return;
  if (!call.reserver) {
    guard.unlock();
    if (!driver_->cuCtxGetDevice || driver_->cuCtxGetDevice(&device) != cu::kSuccess) return;
    guard.lock();
  }
  measured.reserver = holdings_.reserverOf(call, device);
  if (measured.reserver) measured.before = holdings_.reservations.beforeCall(*measured.reserver);
}

void Trace::finishMeasuring(Decoded& call, cu::Status status) {
  if (!mayReserve(call) || !(call.reserver = measured.reserver)) return;
  const std::lock_guard<std::mutex> guard(lock_);
  holdings_.reservations.afterCall(*call.reserver, measured.before, status == cu::kSuccess);
}

void Trace::exit(const CallType& type, const void* parameters, uint64_t ticket, cu::Status status,
                 cu::Context context) {
  if (ticket == 0 && status != cu::kOutOfMemory) return;
  const bool wasRefused = Wall::restore();
  Decoded call = type.decode(parameters);
  const uint64_t made = status == cu::kSuccess && call.made ? *call.made : 0;
  // Other threads may have turned the ring while this call ran.
  journal::Record* const begun = journal.find(ticket);
  journal::Record& record = begun ? *begun : begin(call);
  journal.end(record, status, made, call.poolCap.value_or(call.entry.bytes));
  finishMeasuring(call, status);
  // These two are what the call would have given at its own size too.
  const bool wasTurnedAway = status == cu::kInvalidContext || status == kDeinitialized;
  const bool wasNotRefused = wasRefused && status != cu::kOutOfMemory && !wasTurnedAway;
  if (wasNotRefused && !missedRefusal_.exchange(true)) recordFailure(ledger::Type::NotRefused, call, status);
  if (status != cu::kSuccess && status != kDeinitialized) unwrittenAtFailure_ = os::countUnwrittenOutput();
  if (status == cu::kOutOfMemory) {
    recordOom(call, record, wasRefused);
  } else if (status != cu::kSuccess) {
    recordOtherFailure(call, status);
  } else if (type.isMemoryCall) {
    recordSuccess(call, {made, context, 0, ticket, 0});
  }
}

void Trace::recordSuccess(const Decoded& call, Success success) {
  std::unique_lock<std::mutex> guard(lock_);
  const bool takes = holdings_.takes(call);
  if (takes) {
    guard.unlock();
    const Caller caller = Caller::identify(false);
    guard.lock();
    success.holder = caller.enterInto(ledger_, call.entry.api->text);
  }
  wall_.leave();
  ooms_.recordSuccess(journal, call, holdings_);
  success.newestSequence = journal.header().lastSequence;
  ledger_.recordChanges(takes ? ledger::Type::Pin : ledger::Type::Release, holdings_.apply(call, success), ownThread());
}

void Trace::recordOom(const Decoded& call, const journal::Record& record, bool wasRefused) {
  std::unique_lock<std::mutex> guard(lock_);
  wall_.leave();
  const auto keep = [&] {
    const unsigned index = ooms_.keep(journal, record, call, holdings_, driver_ ? &*driver_ : nullptr);
    char prefix[16];
    if (wasRefused) scopeToOom(journal, index, prefix).note("failure", "imposedLimit", *wall_.limit());
    return index;
  };
  // The evidence comes before the stack, since it needs no heap. Only the stack tells a repeat, though.
  std::optional<unsigned> index;
  if (!ooms_.countAndCompare(journal, record, call)) index = keep();
  guard.unlock();
  const Caller caller = Caller::identify(true);
  guard.lock();
  const uint32_t holder = caller.enterInto(ledger_, call.entry.api->text);
  if (!index && holder == lastOomHolder_) return;
  if (!index) index = keep();
  lastOomHolder_ = holder;
  if (*index >= kMostOomsInLedger) return;
  ledger_.recordFailure(ledger::Type::FailedCall,
                        {{}, 0, holder, ownThread(), call.entry.bytes, cu::kOutOfMemory, static_cast<int>(*index)});
}

void Trace::recordOtherFailure(const Decoded& call, cu::Status status) {
  if (call.effect == Effect::None || status == kDeinitialized) return;
  std::unique_lock<std::mutex> guard(lock_);
  wall_.leave();
  const bool isFree = holdings_.frees(call);
  if (!isFree && (!holdings_.takes(call) || call.effect == Effect::CreatePool)) return;
  ledger::Header& header = ledger_.file.header();
  if (++(isFree ? header.failedFrees : header.failedPins) > kMostFailuresKept) return;
  guard.unlock();
  recordFailure(isFree ? ledger::Type::FailedFree : ledger::Type::FailedCall, call, status);
}

void Trace::recordFailure(ledger::Type type, const Decoded& call, cu::Status status) {
  const Caller caller = Caller::identify(true);
  const std::lock_guard<std::mutex> guard(lock_);
  const uint32_t holder = caller.enterInto(ledger_, call.entry.api->text);
  ledger_.recordFailure(type, {{}, 0, holder, ownThread(), call.entry.bytes, status, -1});
}

int64_t Trace::countHeldBy(const std::string& owner) {
  const std::lock_guard<std::mutex> guard(lock_);
  return ledger_.countHeldBy(owner);
}

void Trace::synchronize() {
  if (driver_ && driver_->cuCtxSynchronize) driver_->cuCtxSynchronize();
}

void Trace::markSessionEnd() {
  const std::lock_guard<std::mutex> guard(lock_);
  ledger_.recordFailure(ledger::Type::SessionEnd, {{}, 0, 0, ownThread(), 0, 0, -1});
}

void Trace::endContext(cu::Context context) {
  const std::lock_guard<std::mutex> guard(lock_);
  ledger_.recordChanges(ledger::Type::ContextEnd, holdings_.endContext(context), ownThread());
}

void Trace::countDrop() {
  const std::lock_guard<std::mutex> guard(lock_);
  ++ledger_.file.header().dropped;
}

// With no lock: on Windows the thread that held it may have been ended already.
void Trace::recordExit() {
  journal.recordEnding(journal::Ending::Completed);
  ledger_.file.header().exitNs = journal::monotonicNs();
}

// It does not wait: a signal handler may have called exit() in the thread that holds the lock.
void Trace::recordExitCode(int code) {
  const std::unique_lock<std::mutex> guard(lock_, std::try_to_lock);
  if (!guard) return;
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
