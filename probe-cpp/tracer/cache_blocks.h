// The buffers that frameworks' caches have pinned, and the blocks that they have handed out of them. A buffer is
// usually one block, but a cache may carve a large one up. The caller does the locking.
#pragma once

#include <map>
#include <vector>

#include "../ledger/format.h"
#include "blocks.h"

namespace pinprobe::tracer {

using Changes = std::vector<ledger::Change>;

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
  void giveBack(uint64_t address, Changes& changes);

  std::vector<HeldBlock> listBlocks() const;
  uint64_t idleBytes() const { return idleBytes_; }

 private:
  struct Buffer {
    uint64_t bytes, idleBytes;
    uint32_t idleHolder;
  };
  void takeBack(Block& block, Buffer& buffer, Changes& changes);
  // `sign` is 1 to hand the block out, and -1 to take it back.
  void move(const Block& block, Buffer& buffer, int sign, Changes& changes);

  std::map<uint64_t, Buffer> buffers_;  // both by address
  // A block that has come back stays here with no bytes, because a loop soon takes it again.
  std::map<uint64_t, Block> blocks_;
  uint64_t idleBytes_ = 0;
};

}  // namespace pinprobe::tracer
