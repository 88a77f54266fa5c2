#include "cache_blocks.h"

#include <algorithm>

#include "../os/hot.h"

namespace pinprobe::tracer {
namespace {

// The entry whose bytes include this address, or the map's end.
template <typename Map>
auto findHolding(Map& map, uint64_t address) {
  auto found = map.upper_bound(address);
  if (found == map.begin()) return map.end();
  --found;
  return address - found->first < found->second.bytes ? found : map.end();
}

void addHandover(Changes& changes, const Handover& handover) {
  for (const ledger::Change& change : handover) addChange(changes, change);
}

}  // namespace

void addChange(Changes& changes, const ledger::Change& change) {
  const auto recent = changes.end() - static_cast<ptrdiff_t>(std::min<size_t>(changes.size(), 16));
  const auto same = std::find_if(recent, changes.end(), [&](const auto& each) { return each.holder == change.holder; });
  if (same == changes.end()) return changes.push_back(change);
  if (same->address != change.address) same->address = 0;
  same->bytes += change.bytes;
  same->roundingBytes += change.roundingBytes;
  same->buffers += change.buffers;
  same->pools += change.pools;
}

void CacheBlocks::addBuffer(Extent buffer, uint32_t idleHolder) {
  buffers_[buffer.address] = {buffer.bytes, buffer.bytes, idleHolder};
  idleBytes_ += buffer.bytes;
}

bool CacheBlocks::removeBuffer(uint64_t address, Changes& changes) {
  const auto found = buffers_.find(address);
  if (found == buffers_.end()) return false;
  Buffer& buffer = found->second;
  for (auto slot = slots_.lower_bound(address); slot != slots_.end() && slot->first - address < buffer.bytes;) {
    slot->second.buffer = &buffer;
    if (slot->second.isTaken) addHandover(changes, move(slot->second));
    slot = slots_.erase(slot);
  }
  addChange(changes, {{}, 0, buffer.idleHolder, 0, address, -static_cast<int64_t>(buffer.bytes), 0, -1, 0});
  idleBytes_ -= buffer.bytes;
  buffers_.erase(found);
  return true;
}

bool CacheBlocks::holds(uint64_t address) const { return findHolding(buffers_, address) != buffers_.end(); }

void CacheBlocks::take(Block block, Changes& changes) {
  const auto found = findHolding(buffers_, block.address);
  if (found == buffers_.end()) return;
  Buffer& buffer = found->second;
  Slot& slot = slots_[block.address];
  slot.buffer = &buffer;
  slot.roomBytes = found->first + buffer.bytes - block.address;
  // A cache hands a block out only after it has come back, even if we were not told.
  if (slot.isTaken) addHandover(changes, move(slot));
  block.bytes = std::min({block.bytes, slot.roomBytes, buffer.idleBytes});
  block.askedBytes = std::min(block.askedBytes, block.bytes);
  slot.block = block;
  if (block.bytes > 0) addHandover(changes, move(slot));
}

PINPROBE_HOT std::optional<Handover> CacheBlocks::takeAgain(const Block& block) {
  const auto found = slots_.find(block.address);
  if (found == slots_.end()) return std::nullopt;
  Slot& slot = found->second;
  const bool fits = block.bytes <= std::min(slot.roomBytes, slot.buffer->idleBytes) && block.askedBytes <= block.bytes;
  if (slot.isTaken || !fits || block.bytes == 0) return std::nullopt;
  slot.block = block;
  return move(slot);
}

PINPROBE_HOT std::optional<Handover> CacheBlocks::giveBack(uint64_t address) {
  const auto found = slots_.find(address);
  if (found == slots_.end() || !found->second.isTaken) return std::nullopt;
  return move(found->second);
}

// The idle holder counts the buffers that have any idle part.
PINPROBE_HOT Handover CacheBlocks::move(Slot& slot) {
  const Block& block = slot.block;
  Buffer& buffer = *slot.buffer;
  slot.isTaken = !slot.isTaken;
  const int sign = slot.isTaken ? 1 : -1;
  const int64_t bytes = sign * static_cast<int64_t>(block.bytes);
  const int64_t roundingBytes = sign * static_cast<int64_t>(block.bytes - block.askedBytes);
  const int hadIdlePart = buffer.idleBytes > 0;
  buffer.idleBytes -= static_cast<uint64_t>(bytes);
  idleBytes_ -= static_cast<uint64_t>(bytes);
  const int hasIdlePart = buffer.idleBytes > 0;
  return {{{{}, 0, buffer.idleHolder, 0, block.address, -bytes, 0, hasIdlePart - hadIdlePart, 0},
           {{}, 0, block.holder, 0, block.address, bytes, roundingBytes, sign, 0}}};
}

std::vector<HeldBlock> CacheBlocks::listBlocks() const {
  std::vector<HeldBlock> extents;
  for (const auto& [address, slot] : slots_) {
    if (slot.isTaken) extents.push_back({address, slot.block.bytes, slot.block.holder});
  }
  return extents;
}

}  // namespace pinprobe::tracer
