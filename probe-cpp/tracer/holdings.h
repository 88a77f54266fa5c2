// The pinned buffers and pools that a process holds, as its calls show them. The caller does the locking.
#pragma once

#include <map>

#include "../evidence/capture.h"
#include "calls.h"

namespace pinprobe::tracer {

class Holdings {
 public:
  // Takes in a call that succeeded. `made` is its result.
  void apply(const Decoded& call, uint64_t made);

  // Whether stream-ordered work on this stream, or on any for 0, awaits a synchronize.
  bool hasPendingWork(uint64_t stream) const;
  // Whether this call makes the first uncapped pool at its location, whose address space is yet to be measured.
  bool needsMeasuring(const Decoded& call) const;
  void setReservation(const Decoded& call, uint64_t bytes) { reservations_[*call.onHost] = bytes; }

  // These three allocate nothing.
  evidence::Request requestOf(const Decoded& call) const;
  evidence::Ledger total(const evidence::Request& request) const;
  // Notes the largest groups of like holdings, as `live.N=CALL host|device COUNT BYTES_EACH`.
  void noteGroups(journal::Journal& journal) const;

 private:
  struct Holding {
    const journal::ApiName* api;
    uint64_t bytes;  // a pool's cap, 0 for none
    bool onHost;
  };
  // One thread can be given an address again before the thread that freed it has returned, so a key may be there twice.
  using Table = std::multimap<uint64_t, Holding>;

  static void removeOldest(Table& table, uint64_t key);
  const Holding* findPool(uint64_t handle) const;

  Table buffers_;
  Table pools_;
  std::map<uint64_t, uint64_t> pendingFrees_;                        // by stream
  uint64_t reservations_[2] = {os::kUnavailable, os::kUnavailable};  // on the device, on the host
};

}  // namespace pinprobe::tracer
