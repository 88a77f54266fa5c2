// Where the driver's reservations and pinned buffers lie in the process's address space.
#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace pinprobe::sim {

// Pools and pins take memory and address space in steps of this.
constexpr uint64_t kGranule = 32 << 20;

inline uint64_t inGranules(uint64_t bytes) { return (bytes + kGranule - 1) / kGranule * kGranule; }

// Real ranges of address space, all below the ceiling if there is one. An address of 0 means that there was no room.
class AddressSpace {
 public:
  uint64_t reserve(uint64_t size, bool writable = false);
  void release(uint64_t address);
  // The size of the range that starts here, or 0.
  uint64_t sizeAt(uint64_t address) const { return ranges_.count(address) ? ranges_.at(address) : 0; }

  uint64_t ceiling = UINT64_MAX;

 private:
  std::map<uint64_t, uint64_t> ranges_;
};

// Cuts pinned buffers out of whole granules, so that most small ones need no system call.
class PinHeap {
 public:
  explicit PinHeap(AddressSpace& space) : space_(space) {}

  uint64_t allocate(uint64_t size);
  void free(uint64_t address, uint64_t size);

 private:
  uint64_t grow(uint64_t size);
  void addGap(uint64_t address, uint64_t size);
  uint64_t removeGap(uint64_t address);

  AddressSpace& space_;
  std::map<uint64_t, uint64_t> gaps_;
  std::set<std::pair<uint64_t, uint64_t>> gapsBySize_;
};

}  // namespace pinprobe::sim
