#include "../abi.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <unwind.h>

#include <new>
#include <vector>

#include "../../os/hot.h"
#include "../../stack/system.h"

// The personality routine of watchAllocate's frame. It never touches the context, which belongs to another unwinder.
extern "C" __attribute__((used, visibility("hidden"))) _Unwind_Reason_Code endPyTorchRequestOnUnwind(
    int, _Unwind_Action actions, uint64_t, _Unwind_Exception*, _Unwind_Context*) {
  if (actions & _UA_CLEANUP_PHASE) pinprobe::pytorch::endRequest();
  return _URC_CONTINUE_UNWIND;
}

namespace pinprobe::pytorch {
namespace {

using Allocate = DataPtr(void* allocator, size_t bytes);
Allocate* originalAllocate = nullptr;

PINPROBE_HOT DataPtr watchAllocate(void* allocator, size_t bytes) {
  // 0x1b: as a 32-bit offset.
  asm(".cfi_personality 0x1b, endPyTorchRequestOnUnwind");
  beginRequest();
  DataPtr block = originalAllocate(allocator, bytes);
  endRequest();
  recordBlock(block, bytes);
  return block;
}

}  // namespace

// Two destructors come before `allocate`.
const Abi kAbi{"_ZN2at16getHostAllocatorEN3c1010DeviceTypeE", "_ZN2at4cuda23getCachingHostAllocatorEv",
               "_ZNK3c109Allocator18is_simple_data_ptrERKNS_7DataPtrE", 2, sizeof(pthread_mutex_t)};

// Before the table lies a pointer to the std::type_info, whose second word is the name.
std::string readClassName(void* const* table) { return table[-1] ? static_cast<const char**>(table[-1])[1] : ""; }

const void* resolveEntry(const void* entry) { return entry; }

bool isInsideLoader() {
  const uintptr_t loaderBase = getauxval(AT_BASE);
  std::vector<void*> addresses(256);
  addresses.resize(stack::unwind(addresses.data(), addresses.size()));
  for (const void* const address : addresses) {
    stack::Mapping mapping{};
    if (loaderBase != 0 && stack::findMapping(address, mapping) && mapping.base == loaderBase) return true;
  }
  return false;
}

void callAllocate(void* function, void* allocator, size_t bytes, DataPtr& result) {
  new (&result) DataPtr(reinterpret_cast<Allocate*>(function)(allocator, bytes));
}

void* wrapAllocate(void* original) {
  originalAllocate = reinterpret_cast<Allocate*>(original);
  return reinterpret_cast<void*>(watchAllocate);
}

}  // namespace pinprobe::pytorch
