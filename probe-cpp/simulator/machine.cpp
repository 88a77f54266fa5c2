#include "machine.h"

#include <algorithm>

namespace pinprobe::sim {

Machine& machine() {
  // Never destroyed: a program may call the driver from its own exit handlers.
  static Machine* const instance = [] {
    std::string text;
    system::variable("PINPROBE_SIM", text);
    Machine* const made = new Machine;
    made->settings = parseSettings(text);
    made->log.reserve(32 << 10);
    return made;
  }();
  return *instance;
}

std::vector<cu::Device>& contextStack() {
  // Never destroyed either: mingw runs a DLL's thread-local destructors after it has freed their storage.
  thread_local auto* const stack = new std::vector<cu::Device>;
  return *stack;
}

std::map<cu::Address, Allocation>::iterator Machine::holding(cu::Address address, uint64_t size) {
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return allocations.end();
  const uint64_t offset = address - (--found)->first;
  return offset < found->second.size && size <= found->second.size - offset ? found : allocations.end();
}

bool Machine::canPin(uint64_t bytes, uint64_t requested) const {
  if (requested > settings.callLimit || bytes > settings.pinnedLimit - pinnedBytes) return false;
  // Simulated pins touch no page, so the OS has not counted those already made.
  return bytes < uint64_t{1} << 47 &&
         (bytes + pinnedBytes <= 4 * kPoolGranule || bytes + pinnedBytes <= system::availableMemory());
}

cu::Status Machine::checkStream(cu::Stream stream) const {
  if (addressOf(stream) > cu::kStreamPerThread) return streams.count(stream) ? cu::kSuccess : cu::kInvalidHandle;
  return contextStack().empty() ? cu::kInvalidContext : cu::kSuccess;
}

void Machine::noteStream(cu::Stream stream) {
  const char* const builtIn = addressOf(stream) == cu::kStreamPerThread ? "per-thread" : "legacy";
  habits["stream"] = streams.count(stream) ? "nonblocking" : builtIn;
}

void Machine::shrinkPool(PoolState& pool, uint64_t keep) {
  uint64_t needed = pool.used;
  for (const auto& [stream, bytes] : pool.pendingFrees) needed += bytes;
  const uint64_t reserved = inGranules(std::max(needed, std::min(keep, pool.reserved)));
  (pool.onHost ? pinnedBytes : deviceBytes) -= pool.reserved - reserved;
  pool.reserved = reserved;
}

void Machine::dropIfUnused(cu::Pool handle) {
  PoolState& pool = pools.at(handle);
  shrinkPool(pool, 0);
  if (pool.reserved != 0) return;
  system::release(pool.addresses, pool.addressBytes);
  pools.erase(handle);
}

void Machine::retireFrees(std::optional<cu::Stream> stream) {
  for (auto next = pools.begin(); next != pools.end();) {
    auto& [handle, pool] = *next++;
    if (stream) {
      pool.pendingFrees.erase(*stream);
    } else {
      pool.pendingFrees.clear();
    }
    shrinkPool(pool, pool.releaseThreshold);
    if (pool.destroyed) dropIfUnused(handle);
  }
}

std::optional<Allocation> Machine::takeOut(cu::Address address, Kind kind) {
  const auto found = allocations.find(address);
  if (found == allocations.end() || found->second.kind != kind) return std::nullopt;
  return allocations.extract(found).mapped();
}

}  // namespace pinprobe::sim
