// How a framework's adapter tells the ledger what its cache of pinned memory does. Any thread may call these, at any
// time. They throw nothing, and do nothing in a process that is not traced. `cache` is the framework's name, such as
// "PyTorch".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "../ledger/format.h"

namespace pinprobe::tracer {

struct Extent {
  uint64_t address, bytes;
};

// Says that the cache is looked into from now on, or else why it cannot be.
void noteCache(const char* cache, std::string_view problem = {});

// Until it is set to null again, what this thread pins is for the cache, and idle until takeBlock hands it out.
void setRequestingCache(const char* cache);
const char* findRequestingCache();

// The cache hands a block to this thread's current stack. `block.bytes` is its size after the cache's rounding.
void takeBlock(const char* cache, Extent block, uint64_t askedBytes);
// Call it before the cache can hand the block out again.
void returnBlock(uint64_t address);
// The buffer at this address, pinned before the cache was looked into, lies idle in it.
void noteIdleBuffer(const char* cache, uint64_t address);

struct HeldBlock {
  uint64_t address, bytes;
  uint32_t holder;  // in the ledger
};
// The caches' blocks that are handed out, and the buffers outside any cache, in no order. Empty when there is
// no memory for the list.
std::optional<std::vector<HeldBlock>> listInUse(ledger::Memory memory);
void recordKeepers(ledger::Memory memory, std::string_view json);

}  // namespace pinprobe::tracer
