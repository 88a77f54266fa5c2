// Pinned, registered and device memory, address reservations, and copies.
#include <cstring>

#include "call.h"

namespace pinprobe::sim {
namespace {

// Device memory is ordinary memory here, so a copy is a memcpy once its device side has been checked.
cu::Status copyBytes(const char* api, void* to, const void* from, cu::Address onDevice, size_t size,
                     cu::Stream stream) {
  noteStreamHabit(stream);
  SimulatedCall call(api, Needs::Init, {size, addressOf(stream)});
  return call.run([&](Machine& state) {
    if (const cu::Status status = state.checkStream(stream)) return status;
    if (size == 0) return cu::kSuccess;
    if (state.holding(onDevice, size) == state.allocations.end()) return cu::kInvalidValue;
    std::memcpy(to, from, size);
    if (call.corrupt) static_cast<char*>(to)[size / 2] ^= 1;
    return cu::kSuccess;
  });
}

cu::Status freeBytes(const char* api, cu::Address address, Kind kind) {
  return SimulatedCall(api, Needs::Init).run([&](Machine& state) {
    const auto freed = state.takeOut(address, kind);
    if (!freed) return cu::kInvalidValue;
    system::release(pointerTo(address), freed->size);
    if (kind == Kind::Pinned) state.pinnedBytes -= freed->size;
    if (kind == Kind::OnDevice) state.deviceBytes -= freed->size;
    return cu::kSuccess;
  });
}

}  // namespace

PINPROBE_EXPORT cu::Status cuMemHostAlloc(void** pointer, size_t size, unsigned flags) {
  return SimulatedCall("cuMemHostAlloc", Needs::Context, {size, flags}).run([&](Machine& state) {
    if (size == 0) return cu::kInvalidValue;
    void* const pages = state.canPin(size, size) ? system::commit(size) : nullptr;
    if (!pages) return cu::kOutOfMemory;
    state.allocations[addressOf(*pointer = pages)] = {Kind::Pinned, size};
    state.pinnedBytes += size;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemFreeHost(void* pointer) {
  return freeBytes("cuMemFreeHost", addressOf(pointer), Kind::Pinned);
}

PINPROBE_EXPORT cu::Status cuMemHostRegister_v2(void* pointer, size_t size, unsigned flags) {
  return SimulatedCall("cuMemHostRegister", Needs::Context, {size, flags}).run([&](Machine& state) {
    const cu::Address start = addressOf(pointer);
    if (size == 0 || !system::isWritable(pointer, size)) return cu::kInvalidValue;
    const auto next = state.allocations.lower_bound(start);
    if (state.holding(start, 1) != state.allocations.end() ||
        (next != state.allocations.end() && next->first - start < size)) {
      return cu::kAlreadyRegistered;
    }
    if (!state.canPin(size, size)) return cu::kOutOfMemory;
    state.allocations[start] = {Kind::Registered, size};
    state.pinnedBytes += size;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemHostUnregister(void* pointer) {
  return SimulatedCall("cuMemHostUnregister", Needs::Context).run([&](Machine& state) {
    const auto freed = state.takeOut(addressOf(pointer), Kind::Registered);
    if (!freed) return cu::kNotRegistered;
    state.pinnedBytes -= freed->size;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemAlloc_v2(cu::Address* address, size_t size) {
  return SimulatedCall("cuMemAlloc", Needs::Context, {size}).run([&](Machine& state) {
    if (size == 0) return cu::kInvalidValue;
    void* const pages = size <= state.settings.gpuMemory - state.deviceBytes ? system::commit(size) : nullptr;
    if (!pages) return cu::kOutOfMemory;
    state.allocations[*address = addressOf(pages)] = {Kind::OnDevice, size};
    state.deviceBytes += size;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemFree_v2(cu::Address address) { return freeBytes("cuMemFree", address, Kind::OnDevice); }

PINPROBE_EXPORT cu::Status cuMemAddressReserve(cu::Address* address, size_t size, size_t, cu::Address, cu::Address) {
  return SimulatedCall("cuMemAddressReserve", Needs::Init, {size}).run([&](Machine& state) {
    if (size == 0 || size % 4096 != 0) return cu::kInvalidValue;
    void* const range = system::reserve(size);
    if (!range) return cu::kOutOfMemory;
    state.allocations[*address = addressOf(range)] = {Kind::Reserved, size};
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemAddressFree(cu::Address address, size_t) {
  return freeBytes("cuMemAddressFree", address, Kind::Reserved);
}

PINPROBE_EXPORT cu::Status cuMemGetAddressRange_v2(cu::Address* base, size_t* size, cu::Address address) {
  return SimulatedCall("cuMemGetAddressRange", Needs::Context).run([&](Machine& state) {
    const auto found = state.holding(address, 0);
    if (found == state.allocations.end()) return cu::kNotFound;
    *base = found->first;
    *size = found->second.size;
    return cu::kSuccess;
  });
}

PINPROBE_EXPORT cu::Status cuMemcpyHtoDAsync_v2(cu::Address to, const void* from, size_t size, cu::Stream stream) {
  return copyBytes("cuMemcpyHtoDAsync", pointerTo(to), from, to, size, stream);
}

PINPROBE_EXPORT cu::Status cuMemcpyDtoHAsync_v2(void* to, cu::Address from, size_t size, cu::Stream stream) {
  return copyBytes("cuMemcpyDtoHAsync", to, pointerTo(from), from, size, stream);
}

}  // namespace pinprobe::sim
