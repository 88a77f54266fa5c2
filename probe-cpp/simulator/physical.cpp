// Memory from cuMemCreate, and its mappings. They are counted only: a mapped range can't be read or written.
#include "call.h"

namespace pinprobe::sim {
namespace {

constexpr uint64_t kPhysicalGranularity = 2 << 20;

void dropIfUnreachable(Machine& state, cu::PhysicalHandle handle) {
  const Physical memory = state.physical.at(handle);
  if (memory.references != 0 || memory.mappings != 0) return;
  (memory.onHost ? state.pinnedBytes : state.deviceBytes) -= memory.size;
  state.physical.erase(handle);
}

Physical* findReferenced(Machine& state, cu::PhysicalHandle handle) {
  const auto found = state.physical.find(handle);
  return found == state.physical.end() || found->second.references == 0 ? nullptr : &found->second;
}

// A mapping that has a byte in this range, or null.
const Mapping* findMapping(const Machine& state, cu::Address address, uint64_t size) {
  auto found = state.mappings.lower_bound(address + size);
  if (found == state.mappings.begin()) return nullptr;
  --found;
  return found->first + found->second.size > address ? &found->second : nullptr;
}

}  // namespace

PINPROBE_EXPORT cu::Status cuMemCreate(cu::PhysicalHandle* handle, size_t size, const cu::PhysicalProps* props,
                                       unsigned long long flags) {
  Reported reported(Symbol::cuMemCreate, handle, size, props, flags);
  const cu::Location where = props->location;
  return SimulatedCall("cuMemCreate", Needs::Init, {size, static_cast<uint64_t>(where.type)}).run([&](Machine& state) {
    if (size == 0 || size % kPhysicalGranularity != 0 || props->type != cu::kAllocationPinned ||
        !state.hasLocation(where))
      return cu::kInvalidValue;
    const bool onHost = where.type != cu::kLocationDevice;
    if (onHost ? !state.canPin(size, size) : size > state.settings.gpuMemory - state.deviceBytes)
      return cu::kOutOfMemory;
    state.physical[*handle = addressOf(state.newHandle<void*>())] = {onHost, size};
    (onHost ? state.pinnedBytes : state.deviceBytes) += size;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemRelease(cu::PhysicalHandle handle) {
  Reported reported(Symbol::cuMemRelease, handle);
  return SimulatedCall("cuMemRelease", Needs::Init, {handle}).run([&](Machine& state) {
    Physical* const memory = findReferenced(state, handle);
    if (!memory) return cu::kInvalidValue;
    --memory->references;
    dropIfUnreachable(state, handle);
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemRetainAllocationHandle(cu::PhysicalHandle* handle, void* address) {
  Reported reported(Symbol::cuMemRetainAllocationHandle, handle, address);
  return SimulatedCall("cuMemRetainAllocationHandle", Needs::Init).run([&](Machine& state) {
    const Mapping* const mapping = findMapping(state, addressOf(address), 1);
    if (!mapping) return cu::kInvalidValue;
    ++state.physical.at(*handle = mapping->handle).references;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemMap(cu::Address address, size_t size, size_t offset, cu::PhysicalHandle handle,
                                    unsigned long long flags) {
  Reported reported(Symbol::cuMemMap, address, size, offset, handle, flags);
  return SimulatedCall("cuMemMap", Needs::Init, {size, handle}).run([&](Machine& state) {
    Physical* const memory = findReferenced(state, handle);
    if (!memory || size == 0 || size > memory->size || offset != 0) return cu::kInvalidValue;
    const auto range = state.holding(address, size);
    if (range == state.allocations.end() || range->second.kind != Kind::Reserved || findMapping(state, address, size))
      return cu::kInvalidValue;
    state.mappings[address] = {size, handle};
    ++memory->mappings;
    return cu::kSuccess;
  });
}

// One call may end several neighbouring mappings, but no part of one.
PINPROBE_EXPORT cu::Status cuMemUnmap(cu::Address address, size_t size) {
  Reported reported(Symbol::cuMemUnmap, address, size);
  return SimulatedCall("cuMemUnmap", Needs::Init, {size}).run([&](Machine& state) {
    uint64_t covered = 0;
    while (covered < size && state.mappings.count(address + covered)) covered += state.mappings[address + covered].size;
    if (size == 0 || covered != size) return cu::kInvalidValue;
    for (cu::Address at = address; at < address + size;) {
      const Mapping mapping = state.mappings.extract(at).mapped();
      --state.physical.at(mapping.handle).mappings;
      dropIfUnreachable(state, mapping.handle);
      at += mapping.size;
    }
    return cu::kSuccess;
  });
}

}  // namespace pinprobe::sim
