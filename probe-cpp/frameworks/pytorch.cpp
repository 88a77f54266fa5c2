// PyTorch's pinned cache has no callback, so we replace its allocator's `allocate`, and the deleter of each block that
// it returns. Nothing in PyTorch compares a pinned block's deleter. It finds blocks by their data and their context,
// as when it marks one as needed by a stream, so those two must stay.
#include "pytorch.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "../hooks/hooks.h"
#include "../os/hot.h"
#include "../tracer/blocks.h"
#include "../tracer/process.h"
#include "abi.h"

namespace pinprobe::pytorch {
namespace {

constexpr const char* kCacheName = "PyTorch";
constexpr int8_t kCpuDevice = 0, kCudaDevice = 1;

void (*originalDeleter)(void*) = nullptr;
std::atomic<bool> metWrongBlock{false};

// A block's context is an at::HostBlock, which starts with a mutex and these two. Reading the size there holds
// for every setting of PyTorch's rounding.
struct BlockFields {
  uint64_t bytes, address;
};

BlockFields readBlock(const void* context) {
  BlockFields fields;
  std::memcpy(&fields, static_cast<const char*>(context) + kAbi.mutexBytes, sizeof fields);
  return fields;
}

PINPROBE_HOT void releaseBlock(void* context) {
  if (context) tracer::returnBlock(readBlock(context).address);
  originalDeleter(context);
}

// Null when it is not loaded. `stem` is its name without `lib` and the extension.
void* openLibrary(const std::vector<std::string>& libraries, const std::string& stem) {
  for (const std::string& path : libraries) {
    const std::string name = tracer::lowerFileName(path);
    if (name == stem + ".dll" || name.rfind("lib" + stem + ".so", 0) == 0) return os::openLoadedLibrary(path);
  }
  return nullptr;
}

// In newer versions this throws unless torch_cuda's constructors have run.
void* findAllocator(void* torchCpu, void* torchCuda) {
  if (const auto get = tracer::findFunction<void*(int8_t)>(torchCpu, kAbi.getHostAllocator)) return get(kCudaDevice);
  const auto get = tracer::findFunction<void*()>(torchCuda, kAbi.getCachingHostAllocator);
  return get ? get() : nullptr;
}

// Returns why it cannot, having changed nothing, or an empty text.
const char* watchAllocator(void* allocator, void* c10) {
  if (!allocator) return "its pinned allocator was not found";
  void** const table = *static_cast<void***>(allocator);
  const std::string library = os::libraryPath(table);
  if (library.empty() || readClassName(table).find("CUDACachingHostAllocator") == std::string::npos) {
    return "its pinned allocator is not the one that pinprobe knows";
  }
  void** const slot = table + kAbi.allocateSlot;
  if (!c10 || resolveEntry(slot[1]) != os::findSymbol(c10, kAbi.isSimpleDataPtr)) {
    return "its pinned allocator has other functions than pinprobe knows";
  }
  // A request for no bytes returns at once: it takes no lock, pins nothing and is in no statistic. The second element
  // is room for a DataPtr that has grown.
  DataPtr empty[2] = {};
  callAllocate(*slot, allocator, 0, empty[0]);
  if (empty->data || empty->context || empty->deviceType != kCpuDevice || empty->deviceIndex != -1 ||
      os::libraryPath(reinterpret_cast<void*>(empty->deleter)) != library) {
    return "its pointers are not laid out as pinprobe expects";
  }
  originalDeleter = empty->deleter;
  return os::replacePointer(slot, wrapAllocate(*slot)) ? "" : "the system does not allow it";
}

}  // namespace

PINPROBE_HOT void beginRequest() { tracer::setRequestingCache(metWrongBlock ? nullptr : kCacheName); }

PINPROBE_HOT void endRequest() { tracer::setRequestingCache(nullptr); }

PINPROBE_HOT void recordBlock(DataPtr& block, size_t askedBytes) {
  if (!block.data || metWrongBlock) return;
  const uint64_t address = reinterpret_cast<uintptr_t>(block.data);
  const BlockFields fields =
      block.context && block.deleter == originalDeleter ? readBlock(block.context) : BlockFields{};
  if (fields.address == address && fields.bytes >= askedBytes) {
    tracer::takeBlock(kCacheName, {address, fields.bytes}, askedBytes);
    block.deleter = releaseBlock;
    return;
  }
  // Only a real block shows this. The caller holds its whole buffer until that is unpinned, as with any other pin.
  metWrongBlock = true;
  tracer::takeBlock(kCacheName, {address, UINT64_MAX}, UINT64_MAX);
  tracer::noteCache(kCacheName, "its blocks are not laid out as pinprobe expects");
}

bool attach(tracer::Trace& trace, const std::vector<std::string>& libraries) {
  static std::atomic<bool> hasLentCupti{false}, hasTriedCache{false};
  if (hasLentCupti && (hasTriedCache || !trace.inspects)) return true;
  const auto isTorch = [](const std::string& path) { return path.find("torch_cpu.") != std::string::npos; };
  if (std::none_of(libraries.begin(), libraries.end(), isTorch)) return true;
  if (isInsideLoader()) return false;
  // Opening a library waits for its constructors, if another thread is running them.
  void* const torchCpu = openLibrary(libraries, "torch_cpu");
  if (!torchCpu) return true;
  // The profiler is in this library.
  if (!hasLentCupti.exchange(true)) tracer::lendCuptiTo(torchCpu);
  void* const torchCuda = trace.inspects ? openLibrary(libraries, "torch_cuda") : nullptr;
  if (torchCuda && !hasTriedCache.exchange(true)) {
    trace.account.noteCache(kCacheName,
                            watchAllocator(findAllocator(torchCpu, torchCuda), openLibrary(libraries, "c10")));
  }
  return true;
}

}  // namespace pinprobe::pytorch
