// The OOMs of one process. Programs handle some and die of others, so each has its own evidence, as notes under `oomN.`
// from N = 0, and the harness decides which one mattered. The caller does the locking.
//
//   call.record     the failed call's record in hexadecimal, since the ring may turn
//   call.test       what pytest was running
//   call.recovered  the same call has worked since, within that test
//
// The rest is what the probe notes at a failure. The header's `cyclesCompleted` counts every OOM. One that repeats the
// one before, in call, size and stack, is only counted.
//
// Of very many, the first and the latest keep their notes, so the numbers have a gap. `trace.full` says so.
#pragma once

#include "holdings.h"

namespace pinprobe::tracer {

class OomLog {
 public:
  // Returns whether the OOM before it was of the same call and size, which has not worked since.
  bool countAndCompare(journal::Journal& journal, const journal::Record& record, const Decoded& call);
  // Notes its evidence and returns its number. `driver` is null in a forked child, whose counters and driver are not
  // its own.
  unsigned keep(journal::Journal& journal, const journal::Record& record, const Decoded& call, const Holdings& holdings,
                const cu::Api* driver);
  void recordSuccess(journal::Journal& journal, const Decoded& call, const Holdings& holdings);

 private:
  struct Kept {
    const journal::ApiName* api;  // null once recovered
    uint64_t bytes;
    std::optional<bool> onHost;
  };
  static constexpr unsigned kMostEarly = 256;
  static constexpr unsigned kMostLate = 128;

  void followTest();
  void makeRoom(journal::Journal& journal);

  Kept kept_[kMostEarly] = {};  // the latest, each at its number's remainder
  unsigned count_ = 0;
  unsigned firstOpen_ = 0;   // those before it are recovered, of earlier tests, or too long ago
  unsigned earlyCount_ = 0;  // these keep their notes for good
  unsigned firstLate_ = 0;   // so far, so do this one and those after it
  uint32_t lateNotesAt_ = 0;
  char test_[512] = {};
};

// The journal, with its notes under `oomN.`. It refers to `prefix`.
journal::Journal scopeToOom(const journal::Journal& journal, unsigned index, char (&prefix)[16]);

// Lets queries run while another thread captures a graph, which they would otherwise spoil. Null on an old driver.
inline cu::Status (*exchangeCaptureMode)(int* mode) = nullptr;

}  // namespace pinprobe::tracer
