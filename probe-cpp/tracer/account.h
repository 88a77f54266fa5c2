// What one process holds, kept in step with its ledger. Any thread may call in.
#pragma once

#include <mutex>

#include "../ledger/ledger.h"
#include "../ledger/neighbours.h"
#include "holdings.h"
#include "owner.h"
#include "unfreed.h"

namespace pinprobe::tracer {

class Account {
 public:
  // False when the ledger cannot be made.
  bool open(const std::string& folder, const std::string& processName);
  ledger::Header& header() { return ledger_.file.header(); }

  // Calls `action(holdings)` under the lock.
  template <typename Action>
  auto withHoldings(Action action) {
    const std::lock_guard<std::mutex> guard(lock_);
    return action(holdings_);
  }

  // Who is making a driver call now, as a holder in the ledger. It may wait for the system's loader.
  uint32_t identifyCaller(const Decoded& call, ledger::Memory memory, const Owner& owner);
  // The same for GPU or managed memory, which a program may take from a pool a million times a second.
  uint32_t identifyAllocator(const Decoded& call, ledger::Memory memory, cu::Device device);
  uint32_t findIdleHolder(const char* cache);

  // Calls `change(holdings)` under the lock, and records the changes that it returns. Returns their time.
  template <typename Change>
  uint64_t record(ledger::Type type, Change change) {
    const std::lock_guard<std::mutex> guard(lock_);
    return ledger_.recordChanges(type, change(holdings_));
  }
  // Returns its time.
  uint64_t recordFailure(ledger::Type type, const ledger::FailedCall& failure);
  void recordSessionEnd();
  void recordMainEnd();
  void recordObservation(ledger::Type type, std::string_view json);
  void note(std::string_view key, std::string_view value);
  void lookAtNeighbours(uint64_t timeNs) { neighbours_.look(timeNs); }

  // As blocks.h describes them.
  void noteCache(const char* cache, std::string_view problem);
  void takeBlock(const char* cache, Extent block, uint64_t askedBytes);
  void returnBlock(uint64_t address);
  void giveToCache(const char* cache, uint64_t address);
  std::vector<HeldBlock> listInUse(ledger::Memory memory);
  uint64_t inUseBytes() {
    return withHoldings([](Holdings& holdings) { return holdings.inUseBytes(); });
  }

  // A holder of GPU memory with no stack.
  uint32_t findOwnerOnGpu(const Owner& owner, const char* cache, cu::Device device);
  void giveToGpuCache(const char* cache, cu::Device device, uint64_t address);
  uint64_t gpuBytes() {
    return withHoldings([](Holdings& holdings) { return holdings.gpuBytes(); });
  }

  bool watchesCache(const std::string& cache);
  // Whether any one test or fixture has more pinned memory in use.
  bool hasOwnerAbove(uint64_t bytes);

  // `sequence` is that of the call which ended it. What goes with it is not left behind if its owner is still running.
  void endContext(cu::Context context, uint64_t sequence, const Owner& running);
  // After a free that failed. `hasShutDown`: it failed because the process is exiting, and no free can work any more.
  void giveUp(uint64_t address, bool hasShutDown);

 private:
  using Capture = void (*)(std::string& frames);
  // Where a holder's memory comes from. Either name may be null.
  struct Source {
    const char *api, *cache;
    ledger::Memory memory;
    cu::Device device = 0;
  };
  struct RecentHolder {
    uint64_t key;
    uint32_t holder;
  };

  // These two take the lock. They call `capture` without it, for a fingerprint that is new or 0.
  uint32_t findStack(uint64_t fingerprint, Capture capture);
  // The calling thread's holder, with the present owner. It knows a source's name by its address.
  uint32_t recallHolder(uint64_t fingerprint, Capture capture, const Source& source);
  // These two need the lock.
  uint32_t enterHolder(uint32_t stack, const Owner& owner, const Source& source);
  uint32_t enterIdleHolder(const char* cache);

  std::mutex lock_;
  Holdings holdings_;
  Unfreed unfreed_;
  bool hasShutDown_ = false;
  std::map<std::string, bool> isCacheWatched_;
  ledger::Ledger ledger_;
  ledger::Neighbours neighbours_;
  std::unordered_map<uint64_t, uint32_t> stackByFingerprint_;
  RecentHolder recentHolders_[64] = {};
};

// `STEM-PID.bin`, or `STEM-PID-2.bin` and so on where an earlier process had the same id.
std::string chooseOwnFileName(const std::vector<std::string>& taken, const char* stem);
// How many of the names are those of some process's file of this kind.
size_t countFiles(const std::vector<std::string>& names, const char* stem);

}  // namespace pinprobe::tracer
