// The OOMs of one process. Programs handle some and die of others, so each has its own evidence, as notes under `oomN.`
// from N = 0, and the harness decides which one mattered. The caller does the locking.
//
//   call.record     the failed call's record in hexadecimal, since the ring may turn
//   call.test       what pytest was running
//   call.recovered  the same call has worked since, within that test
//
// The rest is what the probe notes at a failure. A call that fails again in the same way is only counted, in the
// header's `cyclesCompleted`.
#pragma once

#include "holdings.h"

namespace pinprobe::tracer {

class OomLog {
 public:
  static constexpr unsigned kMostKept = 256;

  // `driver` is null in a forked child, whose counters and driver are not its own.
  // Returns its number, or -1 when it is only counted.
  int recordFailure(journal::Journal& journal, const journal::Record& record, const Decoded& call,
                    const Holdings& holdings, const cu::Api* driver);
  void recordSuccess(journal::Journal& journal, const Decoded& call, const Holdings& holdings);

 private:
  struct Kept {
    const journal::ApiName* api;  // null once recovered
    uint64_t bytes;
    std::optional<bool> onHost;
  };
  void followTest();

  Kept kept_[kMostKept];
  unsigned count_ = 0;
  unsigned firstOpen_ = 0;  // those before it are recovered, or of earlier tests
  char test_[512] = {};
};

// The journal, with its notes under `oomN.`. It refers to `prefix`.
journal::Journal scopeToOom(const journal::Journal& journal, unsigned index, char (&prefix)[16]);

// Lets queries run while another thread captures a graph, which they would otherwise spoil. Null on an old driver.
inline cu::Status (*exchangeCaptureMode)(int* mode) = nullptr;

}  // namespace pinprobe::tracer
