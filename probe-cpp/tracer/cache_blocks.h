// The buffers that frameworks' caches have pinned, and the blocks that they have handed out of them. A buffer is
// usually one block, but a cache may carve a large one up. The caller does the locking.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "../ledger/format.h"
#include "blocks.h"

namespace pinprobe::tracer {

using Changes = std::vector<ledger::Change>;
// A block changes hands: the change of its cache's idle memory, and that of its holder.
using Handover = std::array<ledger::Change, 2>;

// Merges it into a recent change of the same holder. The end of a context may release a million buffers.
void addChange(Changes& changes, const ledger::Change& change);

class CacheBlocks {
 public:
  struct Block {
    uint64_t address, bytes, askedBytes;
    uint32_t holder;
  };

  // All of it is idle, and the ledger already has it under `idleHolder`.
  void addBuffer(Extent buffer, uint32_t idleHolder);
  // Its blocks go with it. False when no cache has a buffer at this address.
  bool removeBuffer(uint64_t address, Changes& changes);
  bool holds(uint64_t address) const;

  // A block is cut down to what its buffer has left.
  void take(Block block, Changes& changes);
  // The same in fewer steps, for a block that has come back before and still fits. Otherwise it does nothing.
  std::optional<Handover> takeAgain(const Block& block);
  // Nothing for a block that is not handed out.
  std::optional<Handover> giveBack(uint64_t address);

  std::vector<HeldBlock> listBlocks() const;
  uint64_t idleBytes() const { return idleBytes_; }

 private:
  struct Buffer {
    uint64_t bytes, idleBytes;
    uint32_t idleHolder;
  };
  // Where a block is, or was. It stays while its buffer does, because a loop soon takes the block again.
  struct Slot {
    Block block;
    Buffer* buffer;
    uint64_t roomBytes;  // up to the buffer's end
    bool isTaken;
  };
  // Hands the block out, or takes it back if it is taken.
  Handover move(Slot& slot);

  std::map<uint64_t, Buffer> buffers_;  // both by address
  std::map<uint64_t, Slot> slots_;
  uint64_t idleBytes_ = 0;
};

}  // namespace pinprobe::tracer
