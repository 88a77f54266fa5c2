// One process's trace and ledger: `trace-PID.bin` and `ledger-PID.bin` in the case's folder. Any thread may call in.
#pragma once

#include <mutex>

#include "caller.h"
#include "ooms.h"
#include "wall.h"

namespace pinprobe::tracer {

class Trace {
 public:
  // Null when the files cannot be made. A trace is never destroyed: other threads make calls while the process exits.
  static Trace* open(const std::string& folder, bool everyCall, bool forked);

  // The result goes to exit(). It is 0 for a call that is not recorded.
  uint64_t enter(const CallType& type, const void* parameters);
  void exit(const CallType& type, const void* parameters, uint64_t ticket, cu::Status status, cu::Context context);
  void endContext(cu::Context context);
  // A call could not be entered into the ledger.
  void countDrop();
  void recordExit();
  void recordExitCode(int code);

  int64_t countHeldBy(const std::string& owner);
  void synchronize();
  void markSessionEnd();

  journal::Journal journal;

 private:
  journal::Record& begin(Decoded& call);
  void startMeasuring(const Decoded& call);
  void finishMeasuring(Decoded& call, cu::Status status);
  void recordSuccess(const Decoded& call, Success success);
  void recordOom(const Decoded& call, const journal::Record& record, bool wasRefused);
  void recordFailure(ledger::Type type, const Decoded& call, cu::Status status);
  void recordOtherFailure(const Decoded& call, cu::Status status);

  bool everyCall_ = false;
  std::optional<cu::Api> driver_;
  std::mutex lock_;
  Holdings holdings_;
  ledger::Ledger ledger_;
  OomLog ooms_;
  uint32_t lastOomHolder_ = 0;
  std::atomic<size_t> unwrittenAtFailure_{0};
  Wall wall_;
  std::atomic<bool> missedRefusal_{false};
};

// Null until the driver has started.
inline std::atomic<Trace*> ownTrace{nullptr};

// Opens `FOLDER/STEM-PID.bin`, or `STEM-PID-2.bin` and so on where an earlier process had the same id.
bool openOwnJournal(journal::Journal& journal, const std::string& folder, const char* stem, journal::Capacity capacity);
// Opens the OS's counters, once, and notes them as `start`.
void noteStart(journal::Journal& journal);

}  // namespace pinprobe::tracer
