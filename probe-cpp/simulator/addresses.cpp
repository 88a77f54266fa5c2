#include "addresses.h"

#include <algorithm>

#include "system.h"

namespace pinprobe::sim {
namespace {

// Leaves the lowest addresses to the program and its heap.
constexpr uint64_t kLowestAddress = uint64_t{8} << 30;
constexpr uint64_t kSearchStep = uint64_t{1} << 30;

uint64_t aligned(uint64_t size) { return (size + 511) / 512 * 512; }

}  // namespace

uint64_t AddressSpace::reserve(uint64_t size, bool writable) {
  const auto takeAt = [&](uint64_t at) -> uint64_t {
    const auto address = reinterpret_cast<uintptr_t>((writable ? system::commit : system::reserve)(size, at));
    if (address) ranges_[address] = size;
    return address;
  };
  if (ceiling == UINT64_MAX) return takeAt(0);
  auto next = ranges_.begin();
  for (uint64_t at = kLowestAddress; at < ceiling && size <= ceiling - at;) {
    if (next != ranges_.end() && next->first < at + size) {
      at = std::max(at, inGranules(next->first + next->second));
      ++next;
    } else if (takeAt(at)) {
      return at;
    } else {
      at += kSearchStep;  // something of the program's is in the way
    }
  }
  return 0;
}

void AddressSpace::release(uint64_t address) {
  system::release(reinterpret_cast<void*>(address), ranges_.extract(address).mapped());
}

uint64_t PinHeap::allocate(uint64_t size) {
  size = aligned(size);
  if (size > kGranule) return grow(inGranules(size));
  const auto best = gapsBySize_.lower_bound({size, 0});
  const bool fits = best != gapsBySize_.end();
  const uint64_t address = fits ? best->second : grow(kGranule);
  const uint64_t room = fits ? removeGap(address) : kGranule;
  if (address && room > size) addGap(address + size, room - size);
  return address;
}

void PinHeap::free(uint64_t address, uint64_t size) {
  size = aligned(size);
  if (size > kGranule) return space_.release(address);
  // Gaps join within a granule only.
  if (gaps_.count(address + size) && !space_.sizeAt(address + size)) size += removeGap(address + size);
  auto before = gaps_.lower_bound(address);
  if (before != gaps_.begin() && (--before, before->first + before->second == address) && !space_.sizeAt(address)) {
    address = before->first;
    size += removeGap(address);
  }
  // One empty granule is kept, or a loop that pins and frees would map and unmap it each time.
  const bool hasSpare = !gapsBySize_.empty() && gapsBySize_.rbegin()->first == kGranule;
  if (size == kGranule && hasSpare) return space_.release(address);
  addGap(address, size);
}

// The driver fails with tens of MiB more than the request left, as if it needed a granule more to align the range.
uint64_t PinHeap::grow(uint64_t size) {
  const uint64_t trial = space_.reserve(size + kGranule);
  if (!trial) return 0;
  space_.release(trial);
  return space_.reserve(size, true);
}

void PinHeap::addGap(uint64_t address, uint64_t size) {
  gaps_[address] = size;
  gapsBySize_.emplace(size, address);
}

uint64_t PinHeap::removeGap(uint64_t address) {
  const uint64_t size = gaps_.extract(address).mapped();
  gapsBySize_.erase({size, address});
  return size;
}

}  // namespace pinprobe::sim
