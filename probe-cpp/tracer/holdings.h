// The buffers and pools that a process holds, of every kind of memory, counted as the driver does. The caller does the
// locking.
#pragma once

#include <list>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "../evidence/capture.h"
#include "../ledger/format.h"
#include "cache_blocks.h"
#include "calls.h"

namespace pinprobe::tracer {

// What is known of a call that succeeded, besides its parameters.
struct Success {
  uint64_t made;
  cu::Context context;
  uint32_t holder;  // in the ledger. 0 for a call that takes nothing
  bool isForCache;  // a framework's cache pinned it, and `holder` stands for that cache's idle memory
  // Its own number in the journal, and that of the newest call begun by now. One thread can be given an address again
  // before the thread that freed it has returned: a release only concerns what was there when it began.
  uint64_t sequence, newestSequence;
};

class Holdings {
 public:
  // These return what changed, which stays valid until the next call of one of them.
  Changes& apply(const Decoded& call, const Success& success);
  // A context takes with it the buffers and registrations that it had before call number `sequence`. Pools and their
  // buffers stay.
  Changes& endContext(cu::Context context, uint64_t sequence);
  // The buffer that holds this address now belongs to a framework's cache, and all of it is idle.
  Changes& giveToCache(uint64_t address, uint32_t idleHolder);
  // Nothing changes for a block that lies in no known buffer.
  Changes& takeBlock(const CacheBlocks::Block& block, uint32_t idleHolder);
  std::optional<Handover> takeBlockAgain(const CacheBlocks::Block& block) { return caches_.takeAgain(block); }
  std::optional<Handover> returnBlock(uint64_t address) { return caches_.giveBack(address); }

  // The same for the allocation of GPU memory that starts at this address, and for a block in such an allocation.
  Changes& giveToGpuCache(uint64_t address, uint32_t idleHolder);
  Changes& takeGpuBlock(const CacheBlocks::Block& block);

  // The caches' blocks that are handed out, and the buffers outside any cache.
  std::vector<HeldBlock> listInUse(ledger::Memory memory) const;
  uint64_t inUseBytes() const { return pinnedBytes_ - caches_.idleBytes(); }
  uint64_t gpuBytes() const { return gpuBytes_; }
  bool knowsPool(uint64_t handle) const { return findPool(handle) != nullptr; }

  uint64_t pinnedBytes() const { return pinnedBytes_; }
  // The kind of memory that the call asks for, if that is known.
  std::optional<ledger::Memory> memoryOf(const Decoded& call) const;
  // Whether the call pins memory or creates a pool.
  bool takes(const Decoded& call) const;
  // Whether it takes GPU or managed memory.
  bool allocates(const Decoded& call) const;
  // The device that the call or its pool names.
  std::optional<cu::Device> deviceOf(const Decoded& call) const;
  // Whether it is meant to release pinned memory or a pool.
  bool frees(const Decoded& call) const;
  // Whether stream-ordered work on this stream, or on any for 0, awaits a synchronize.
  bool hasPendingWork(uint64_t stream) const;
  // The pool that the call creates or may be the first to use. `device` is the thread's current one.
  std::optional<evidence::Reserver> reserverOf(const Decoded& call, cu::Device device) const;
  void endCapture(uint64_t stream) { capturing_.erase(stream); }

  // These four allocate nothing.
  evidence::Request requestOf(const Decoded& call) const;
  evidence::Totals total(const evidence::Request& request) const;
  // Notes the largest groups of like holdings, as `live.N=CALL host|device COUNT BYTES_EACH`.
  void noteGroups(journal::Journal& journal) const;
  // After a pin failed as already registered, notes the buffer that was in its way, as `clash.*`.
  void noteClash(journal::Journal& journal, const Decoded& call) const;

  evidence::Reservations reservations;

 private:
  struct Holding;
  using Place = std::list<Holding>::iterator;
  // It lives while anything refers to it: a handle, a mapping, or for a pool one of its buffers.
  struct Holding {
    enum Kind { Buffer, Pool, DefaultPool } kind;
    const journal::ApiName* api;
    uint64_t bytes;  // a pool's cap, 0 for none
    ledger::Memory memory;
    uint32_t holder;
    uint64_t address = 0;           // 0 for a pool, an array, and memory from cuMemCreate
    cu::Context context = nullptr;  // whose end frees it
    std::optional<Place> pool = {};
    unsigned references = 0;
    std::optional<cu::Device> device = {};  // of a pool
    uint64_t addressInCache = 0;            // of GPU memory that a cache has been given

    bool isPinned() const { return memory == ledger::Memory::Pinned; }
  };
  struct Reference {
    Place holding;
    uint64_t since;  // the newest call at the time
  };
  struct Mapping : Reference {
    uint64_t length;  // it may show only the start of its memory
  };
  using Table = std::unordered_map<uint64_t, Reference>;

  Place add(const Holding& holding);
  void refer(Table& table, uint64_t key, Place holding, const Success& success);
  void forget(Table& table, uint64_t key, const Success& success);
  void drop(Place holding);
  void noteChange(const Holding& holding, int sign);
  void applyToPhysical(const Decoded& call, const Success& success);
  void moveToCache(uint64_t address, uint32_t idleHolder);
  const Reference* findPool(uint64_t handle) const;

  std::list<Holding> live_;
  Table buffers_, pools_;
  std::multimap<uint64_t, Reference> physical_;  // by handle, once for each retain
  std::map<uint64_t, Mapping> mappings_;         // by address
  CacheBlocks caches_, gpuCaches_;
  Changes changes_;
  uint64_t pinnedBytes_ = 0, gpuBytes_ = 0;
  uint64_t createdPools_ = 0;
  uint64_t rangeBytes_ = 0;
  evidence::Growth growth_;
  std::map<uint64_t, uint64_t> pendingFrees_;  // by stream
  std::set<uint64_t> capturing_;               // the streams that began a capture
  bool hasSetPool_ = false;                    // cuMemAllocAsync may then leave the default pool alone
};

}  // namespace pinprobe::tracer
