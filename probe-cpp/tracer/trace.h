// Records one process's driver calls: each in its trace, `trace-PID.bin`, and what they hold in its ledger.
// Any thread may call in.
#pragma once

#include <cerrno>
#include <exception>

#include "../os/hot.h"
#include "account.h"
#include "failures.h"
#include "wall.h"

namespace pinprobe::tracer {

struct Settings {
  std::string folder;
  bool tracesEveryCall;
  bool inspects;  // whether to look into caches and to run anything in Python
  bool hasLeakGate;
  std::optional<uint64_t> refuseAboveBytes;
};

// Answers questions about the calling thread. Each way of taking the driver's calls has its own means for that.
class CallSite {
 public:
  virtual cu::Context context() const = 0;
  virtual std::optional<cu::Device> device() const = 0;
  // The kind of memory at this address. Empty when it cannot be asked.
  virtual std::optional<ledger::Memory> memoryAt(uint64_t address) const = 0;

 protected:
  ~CallSite() = default;
};

// What enter() found out, for exit().
struct CallInFlight {
  uint64_t sequence = 0;   // in the trace. 0 for a call that is not recorded
  bool isRefused = false;  // by --refuse-above: the hook must make the call fail with out of memory
  uint64_t admittedBytes = 0;
  std::optional<evidence::Reserver> reserver;  // the pool that it may be the first to use
  uint64_t addressSpaceBefore = os::kUnavailable;
};

class Trace {
 public:
  // Null when the files cannot be made. A trace is never destroyed: other threads make calls while the process exits.
  // `driver` is null in a forked child, whose counters and driver are not its own.
  static Trace* open(const Settings& settings, void* driver);

  // True for a synchronize that cannot complete a free, which is then only counted. A loop may make one at every step.
  bool countPlainSynchronize(const CallType& type) {
    if (!type.isSynchronize || everyCall_ || hasUsedStreams_) return false;
    account.header().steps.fetch_add(1, std::memory_order_relaxed);
    return true;
  }
  CallInFlight enter(const CallType& type, const void* parameters, const CallSite& site);
  // For a call that enter() recorded, or that ran out of memory.
  void exit(const CallType& type, const void* parameters, const CallInFlight& flight, cu::Status status,
            const CallSite& site);
  // `sequence` is that of the call which ended it.
  void endContext(cu::Context context, uint64_t sequence);
  // The figures cannot be complete. `reason` follows "the ledger of pid 12".
  void noteGap(std::string_view reason) { account.note("gap", reason); }
  // Python has raised an error about memory. At a framework's own limit, that is the only sign.
  void recordReportedOom();
  void recordExit();
  void recordExitCode(int code);

  void synchronize();

  const bool inspects;
  journal::Journal journal;
  Account account;
  FailureLog failures;

 private:
  explicit Trace(const Settings& settings)
      : inspects(settings.inspects), everyCall_(settings.tracesEveryCall), wall_(settings.refuseAboveBytes) {}
  journal::Record& begin(Decoded& call);
  void startMeasuring(const Decoded& call, const CallSite& site, CallInFlight& flight);
  void learnPool(const Decoded& call, uint64_t address, uint64_t sequence, const CallSite& site);
  void recordSuccess(const Decoded& call, uint64_t made, const CallInFlight& flight, const CallSite& site);
  void recordFailure(const Decoded& call, const journal::Record& record, const CallInFlight& flight);
  void recordFailedFree(const Decoded& call, cu::Status status);
  // Of the thread's own device, unless another is wanted.
  void recordGauge(std::optional<cu::Device> wanted, uint64_t failureNs);

  const bool everyCall_;
  std::atomic<bool> hasUsedStreams_{false};  // to allocate or free in a stream's order, or for a capture
  const std::string nvmlLibrary_ = os::readVariable("PINPROBE_NVML");
  std::atomic<uint64_t> oomCountAtReport_{0};
  std::optional<cu::Api> driver_;
  Wall wall_;
  std::atomic<size_t> unwrittenAtFailure_{0};
};

// Null until the driver has started.
inline std::atomic<Trace*> ownTrace{nullptr};
// The tracer's own driver calls pass through its hooks too.
inline thread_local bool isInsideTracer = false;

// Every entry into the tracer goes through this. It lets no exception out, and leaves errno as it was.
template <typename Action>
PINPROBE_HOT void withTrace(Action action) {
  Trace* const trace = ownTrace;
  if (!trace || isInsideTracer) return;
  const int savedErrno = errno;
  isInsideTracer = true;
  try {
    action(*trace);
  } catch (const std::exception&) {
    // No heap was left.
    ++trace->account.header().dropped;
  }
  isInsideTracer = false;
  errno = savedErrno;
}

// Opens the OS's counters, once, and notes them as `start`.
void noteStart(journal::Journal& journal);

}  // namespace pinprobe::tracer
