#include "holdings.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace pinprobe::tracer {

using ledger::Memory;

Changes& Holdings::apply(const Decoded& call, const Success& success) {
  changes_.clear();
  Holding made{Holding::Buffer, call.entry.api, call.entry.bytes, call.memory.value_or(Memory::Pinned), success.holder};
  switch (call.effect) {
    case Effect::None: break;
    case Effect::Pin:
      made.context = success.context;
      made.address = call.made ? success.made : call.handle;
      // What had this address before is gone, whether or not its release has returned yet.
      if (auto earlier = buffers_.extract(made.address)) drop(earlier.mapped().holding);
      refer(buffers_, made.address, add(made), success);
      if (success.isForCache) caches_.addBuffer({made.address, made.bytes}, success.holder);
      break;
    case Effect::OnStream: pendingFrees_.emplace(call.stream, 0); [[fallthrough]];
    case Effect::Allocate:
    case Effect::CreateArray:
    case Effect::AddToGraph:
      made.context = success.context;
      if (call.effect != Effect::CreateArray) made.address = success.made;
      if (call.pitch) made.bytes = *call.pitch * call.length;
      if (auto earlier = buffers_.extract(success.made)) drop(earlier.mapped().holding);
      refer(buffers_, success.made, add(made), success);
      break;
    case Effect::FreeAsync: ++pendingFrees_[call.stream]; [[fallthrough]];
    case Effect::Unpin:
    case Effect::Free: forget(buffers_, call.handle, success); break;
    case Effect::FindPool:
      if (findPool(success.made)) break;
      [[fallthrough]];
    case Effect::CreatePool:
      made.kind = call.effect == Effect::FindPool ? Holding::DefaultPool : Holding::Pool;
      made.bytes = *call.poolCap;
      made.device = call.device;
      refer(pools_, success.made, add(made), success);
      break;
    case Effect::DestroyPool: forget(pools_, call.handle, success); break;
    case Effect::FromPool:
      if (const Reference* const pool = findPool(call.handle)) {
        made.pool = pool->holding;
        made.memory = pool->holding->memory;
        made.address = success.made;
        ++pool->holding->references;
        refer(buffers_, success.made, add(made), success);
      }
      pendingFrees_.emplace(call.stream, 0);
      break;
    case Effect::Synchronize:
      if (call.stream == 0) pendingFrees_.clear();
      pendingFrees_.erase(call.stream);
      break;
    case Effect::ReserveRange: rangeBytes_ += call.entry.bytes; break;
    case Effect::FreeRange: rangeBytes_ -= std::min(rangeBytes_, call.length); break;
    case Effect::SetPool: hasSetPool_ = true; break;
    case Effect::BeginCapture: capturing_.insert(call.stream); break;
    default: applyToPhysical(call, success);
  }
  return changes_;
}

// Memory from cuMemCreate lives until every handle to it is released and every mapping of it is gone.
void Holdings::applyToPhysical(const Decoded& call, const Success& success) {
  const auto share = [&](Place holding) {
    ++holding->references;
    return Reference{holding, success.newestSequence};
  };
  const auto handle = physical_.lower_bound(call.handle);
  const bool isKnown = handle != physical_.end() && handle->first == call.handle;
  if (call.effect == Effect::CreatePhysical) {
    physical_.emplace(success.made,
                      share(add({Holding::Buffer, call.entry.api, call.entry.bytes, *call.memory, success.holder})));
  } else if (call.effect == Effect::Map && isKnown) {
    const Mapping mapping{share(std::prev(physical_.upper_bound(call.handle))->second.holding), call.length};
    const auto [entry, isNew] = mappings_.emplace(call.address, mapping);
    if (!isNew) drop(std::exchange(entry->second, mapping).holding);
  } else if (call.effect == Effect::ReleasePhysical && isKnown) {
    drop(handle->second.holding);
    physical_.erase(handle);
  } else if (call.effect == Effect::RetainPhysical) {
    auto mapping = mappings_.upper_bound(call.address);
    if (mapping == mappings_.begin()) return;
    const Place holding = (--mapping)->second.holding;
    if (call.address - mapping->first < mapping->second.length) physical_.emplace(success.made, share(holding));
  } else if (call.effect == Effect::Unmap) {
    for (auto at = mappings_.lower_bound(call.address);
         at != mappings_.end() && at->first - call.address < call.length;) {
      const auto mapping = at++;
      if (mapping->second.since >= success.sequence) continue;
      drop(mapping->second.holding);
      mappings_.erase(mapping);
    }
  }
}

Changes& Holdings::endContext(cu::Context context, uint64_t sequence) {
  changes_.clear();
  for (auto at = buffers_.begin(); at != buffers_.end();) {
    const auto buffer = at++;
    if (!context || buffer->second.holding->context != context || buffer->second.since >= sequence) continue;
    drop(buffer->second.holding);
    buffers_.erase(buffer);
  }
  return changes_;
}

Holdings::Place Holdings::add(const Holding& holding) {
  noteChange(holding, 1);
  return live_.insert(live_.end(), holding);
}

// The driver hands out a key only once its earlier owner is gone, whether or not that release has returned yet.
void Holdings::refer(Table& table, uint64_t key, Place holding, const Success& success) {
  ++holding->references;
  const Reference reference{holding, success.newestSequence};
  const auto [entry, isNew] = table.emplace(key, reference);
  if (!isNew) drop(std::exchange(entry->second, reference).holding);
}

void Holdings::forget(Table& table, uint64_t key, const Success& success) {
  const auto entry = table.find(key);
  if (entry == table.end() || entry->second.since >= success.sequence) return;
  const Place holding = entry->second.holding;
  table.erase(entry);
  drop(holding);
}

void Holdings::drop(Place holding) {
  if (--holding->references > 0) return;
  const Holding gone = *holding;
  live_.erase(holding);
  noteChange(gone, -1);
  if (gone.pool) drop(*gone.pool);
}

// Nobody holds a default pool: it can be neither made nor destroyed.
void Holdings::noteChange(const Holding& holding, int sign) {
  if (holding.kind == Holding::Pool) {
    addChange(changes_, {{}, 0, holding.holder, 0, 0, 0, 0, 0, sign});
    createdPools_ += static_cast<uint64_t>(sign);
    reservations.count(evidence::Reserver::created(holding.isPinned(), holding.bytes), sign);
  } else if (holding.kind == Holding::Buffer && holding.isPinned()) {
    const int64_t bytes = sign * static_cast<int64_t>(holding.bytes);
    const bool wasInCache = sign < 0 && caches_.removeBuffer(holding.address, changes_);
    if (!wasInCache) addChange(changes_, {{}, 0, holding.holder, 0, holding.address, bytes, 0, sign, 0});
    pinnedBytes_ += static_cast<uint64_t>(bytes);
  } else {
    if (holding.kind != Holding::Buffer) return;
    const int64_t bytes = sign * static_cast<int64_t>(holding.bytes);
    const bool wasInCache = holding.addressInCache != 0 && gpuCaches_.removeBuffer(holding.addressInCache, changes_);
    if (!wasInCache) addChange(changes_, {{}, 0, holding.holder, 0, holding.address, bytes, 0, sign, 0});
    if (holding.memory == Memory::Gpu) gpuBytes_ += static_cast<uint64_t>(bytes);
    return;
  }
  if (sign > 0) growth_.notePin(pinnedBytes_, createdPools_);
}

Changes& Holdings::giveToCache(uint64_t address, uint32_t idleHolder) {
  changes_.clear();
  moveToCache(address, idleHolder);
  return changes_;
}

Changes& Holdings::takeBlock(const CacheBlocks::Block& block, uint32_t idleHolder) {
  changes_.clear();
  moveToCache(block.address, idleHolder);
  caches_.take(block, changes_);
  return changes_;
}

// For a buffer that the cache pinned before we could look into it.
void Holdings::moveToCache(uint64_t address, uint32_t idleHolder) {
  if (caches_.holds(address)) return;
  const auto holdsAddress = [&](const auto& entry) { return address - entry.first < entry.second.holding->bytes; };
  auto found = buffers_.find(address);
  if (found == buffers_.end()) found = std::find_if(buffers_.begin(), buffers_.end(), holdsAddress);
  if (found == buffers_.end() || !found->second.holding->isPinned()) return;
  const Holding& buffer = *found->second.holding;
  const auto bytes = static_cast<int64_t>(buffer.bytes);
  addChange(changes_, {{}, 0, buffer.holder, 0, buffer.address, -bytes, 0, -1, 0});
  addChange(changes_, {{}, 0, idleHolder, 0, buffer.address, bytes, 0, 1, 0});
  caches_.addBuffer({buffer.address, buffer.bytes}, idleHolder);
  // A cache carves a buffer up from its start, so the caller that pinned it was given what lies before this address.
  const uint64_t carvedBytes = address - buffer.address;
  caches_.take({buffer.address, carvedBytes, carvedBytes, buffer.holder}, changes_);
}

Changes& Holdings::giveToGpuCache(uint64_t address, uint32_t idleHolder) {
  changes_.clear();
  const auto buffer = buffers_.find(address);
  const auto mapping = mappings_.find(address);
  if (buffer == buffers_.end() && mapping == mappings_.end()) return changes_;
  Holding& holding = buffer != buffers_.end() ? *buffer->second.holding : *mapping->second.holding;
  if (holding.memory != Memory::Gpu || holding.addressInCache != 0) return changes_;
  const auto bytes = static_cast<int64_t>(holding.bytes);
  addChange(changes_, {{}, 0, holding.holder, 0, address, -bytes, 0, -1, 0});
  addChange(changes_, {{}, 0, idleHolder, 0, address, bytes, 0, 1, 0});
  gpuCaches_.addBuffer({holding.addressInCache = address, holding.bytes}, idleHolder);
  return changes_;
}

Changes& Holdings::takeGpuBlock(const CacheBlocks::Block& block) {
  changes_.clear();
  gpuCaches_.take(block, changes_);
  return changes_;
}

std::vector<HeldBlock> Holdings::listInUse(Memory memory) const {
  const CacheBlocks& caches = memory == Memory::Pinned ? caches_ : gpuCaches_;
  std::vector<HeldBlock> extents = caches.listBlocks();
  const auto add = [&](uint64_t address, uint64_t bytes, const Holding& holding) {
    if (holding.memory == memory && address != 0 && !caches.holds(address))
      extents.push_back({address, bytes, holding.holder});
  };
  for (const auto& [key, buffer] : buffers_) add(buffer.holding->address, buffer.holding->bytes, *buffer.holding);
  for (const auto& [address, mapping] : mappings_) add(address, mapping.length, *mapping.holding);
  return extents;
}

const Holdings::Reference* Holdings::findPool(uint64_t handle) const {
  const auto entry = pools_.find(handle);
  return entry == pools_.end() ? nullptr : &entry->second;
}

std::optional<Memory> Holdings::memoryOf(const Decoded& call) const {
  const Reference* const pool = call.effect == Effect::FromPool ? findPool(call.handle) : nullptr;
  return pool ? pool->holding->memory : call.memory;
}

bool Holdings::takes(const Decoded& call) const {
  if (call.effect == Effect::FromPool || call.effect == Effect::CreatePhysical) return memoryOf(call) == Memory::Pinned;
  return call.effect == Effect::Pin || call.effect == Effect::CreatePool;
}

bool Holdings::allocates(const Decoded& call) const {
  if (call.effect == Effect::FromPool || call.effect == Effect::CreatePhysical) {
    return memoryOf(call).value_or(Memory::Pinned) != Memory::Pinned;
  }
  return call.effect == Effect::Allocate || call.effect == Effect::CreateArray || call.effect == Effect::AddToGraph ||
         call.effect == Effect::OnStream;
}

std::optional<cu::Device> Holdings::deviceOf(const Decoded& call) const {
  const Reference* const pool = call.effect == Effect::FromPool ? findPool(call.handle) : nullptr;
  return pool ? pool->holding->device : call.device;
}

bool Holdings::frees(const Decoded& call) const {
  if (call.effect != Effect::Free && call.effect != Effect::FreeAsync) {
    return call.effect == Effect::Unpin || call.effect == Effect::DestroyPool;
  }
  const auto buffer = buffers_.find(call.handle);
  return buffer != buffers_.end() && buffer->second.holding->isPinned();
}

bool Holdings::hasPendingWork(uint64_t stream) const {
  return stream == 0 ? !pendingFrees_.empty() : pendingFrees_.count(stream) != 0;
}

std::optional<evidence::Reserver> Holdings::reserverOf(const Decoded& call, cu::Device device) const {
  using evidence::Reserver;
  const bool isOnStream = call.effect == Effect::OnStream || (call.effect == Effect::FromPool && !takes(call));
  // An allocation in a capture becomes a graph's node. Other streams can join a capture unseen, so any stream counts.
  if (isOnStream && !capturing_.empty()) return Reserver{Reserver::GraphPool, device, 0};
  if (call.effect == Effect::OnStream && !hasSetPool_) return Reserver{Reserver::DevicePool, device, 0};
  return call.reserver;
}

evidence::Request Holdings::requestOf(const Decoded& call) const {
  const std::optional<Memory> memory = memoryOf(call);
  const auto onHost = memory && memory != Memory::Managed ? std::optional(memory == Memory::Pinned) : std::nullopt;
  if (call.effect != Effect::FromPool) return {onHost, nullptr, call.poolCap, call.reserver};
  const Reference* const pool = findPool(call.handle);
  if (!pool) return {};
  return {onHost, reinterpret_cast<cu::Pool>(static_cast<uintptr_t>(call.handle)), pool->holding->bytes, call.reserver};
}

evidence::Totals Holdings::total(const evidence::Request& request) const {
  evidence::Totals totals;
  for (const auto& [stream, frees] : pendingFrees_) totals.pendingFrees += frees;
  uint64_t uncapped[2] = {};
  for (const Holding& holding : live_) {
    if (holding.kind == Holding::Pool) {
      ++totals.pools;
      uncapped[holding.isPinned()] += holding.bytes == 0;
    } else if (holding.kind == Holding::Buffer && holding.isPinned()) {
      totals.addBuffer(holding.bytes);
    }
  }
  // A host pool and a device pool reserve different amounts, so the count and the amount are of one location: that of
  // the pool asked for, else the commoner.
  const bool onHost = request.poolCap == uint64_t{0} ? request.onHost == true : uncapped[true] >= uncapped[false];
  const bool isMixed = uncapped[!onHost] > uncapped[onHost];
  totals.uncappedPools = isMixed ? uncapped[false] + uncapped[true] : uncapped[onHost];
  if (!isMixed) totals.uncappedPoolReservation = reservations.sizeOf(evidence::Reserver::created(onHost, 0));
  totals.rangeBytes = rangeBytes_;
  totals.growth = growth_;
  return totals;
}

}  // namespace pinprobe::tracer
