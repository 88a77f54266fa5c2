// Tells which other traced processes are running. A process that is killed, calls _exit or calls exec cannot say when
// it ended, and a sum over processes depends on that.
//
// Each process locks an empty file, `ledger-PID.bin.running`, and the system lets go of the lock when the process's
// memory goes. A sum can only reach a peak at a pin, so that is when a process looks at the others' locks. It writes
// what it saw into their ledgers' headers.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace pinprobe::ledger {

// Looks at every lock in the folder, which ends with a slash, except the one of that name. Returns how many.
size_t lookAtLocks(const std::string& folder, const std::string& ownLock, uint64_t timeNs);

class Neighbours {
 public:
  // `ownName` is that of this process's ledger, which must exist.
  void join(const std::string& folder, const std::string& ownName);
  // After a pin or a failure at that time. It does nothing while looking would take over 0.25% of the program's time.
  void look(uint64_t timeNs);

 private:
  std::string folder_, ownLock_;
  std::atomic<uint64_t> nextLookNs_{0};
};

}  // namespace pinprobe::ledger
