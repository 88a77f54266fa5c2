#include "cache_blocks.h"

#include <algorithm>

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
  for (auto block = blocks_.lower_bound(address); block != blocks_.end() && block->first - address < buffer.bytes;) {
    takeBack(block->second, buffer, changes);
    block = blocks_.erase(block);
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
  Block& known = blocks_[block.address];
  // A cache hands a block out only after it has come back, even if we were not told.
  takeBack(known, buffer, changes);
  block.bytes = std::min({block.bytes, found->first + buffer.bytes - block.address, buffer.idleBytes});
  block.askedBytes = std::min(block.askedBytes, block.bytes);
  if (block.bytes > 0) move(known = block, buffer, 1, changes);
}

void CacheBlocks::giveBack(uint64_t address, Changes& changes) {
  const auto block = blocks_.find(address);
  if (block != blocks_.end()) takeBack(block->second, findHolding(buffers_, address)->second, changes);
}

void CacheBlocks::takeBack(Block& block, Buffer& buffer, Changes& changes) {
  if (block.bytes > 0) move(block, buffer, -1, changes);
  block.bytes = 0;
}

// The idle holder counts the buffers that have any idle part.
void CacheBlocks::move(const Block& block, Buffer& buffer, int sign, Changes& changes) {
  const int64_t bytes = sign * static_cast<int64_t>(block.bytes);
  const int64_t roundingBytes = sign * static_cast<int64_t>(block.bytes - block.askedBytes);
  const int hadIdlePart = buffer.idleBytes > 0;
  buffer.idleBytes -= static_cast<uint64_t>(bytes);
  idleBytes_ -= static_cast<uint64_t>(bytes);
  const int hasIdlePart = buffer.idleBytes > 0;
  addChange(changes, {{}, 0, buffer.idleHolder, 0, block.address, -bytes, 0, hasIdlePart - hadIdlePart, 0});
  addChange(changes, {{}, 0, block.holder, 0, block.address, bytes, roundingBytes, sign, 0});
}

std::vector<HeldBlock> CacheBlocks::listBlocks() const {
  std::vector<HeldBlock> extents;
  for (const auto& [address, block] : blocks_) {
    if (block.bytes > 0) extents.push_back({address, block.bytes, block.holder});
  }
  return extents;
}

}  // namespace pinprobe::tracer
