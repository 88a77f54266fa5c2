// What python/inspector/gpu_caches.py needs of the ledger. None of it runs while the program allocates.
#include "../tracer/trace.h"
#include "functions.h"

namespace pinprobe::inspector {
namespace {

Object* findGpuOwner(Object*, Object* arguments) {
  const char* cache = nullptr;
  int device = 0;
  if (!python.PyArg_ParseTuple(arguments, "si", &cache, &device)) return nullptr;
  uint32_t holder = 0;
  tracer::withTrace(
      [&](tracer::Trace& trace) { holder = trace.account.findOwnerOnGpu(tracer::findOwner(), cache, device); });
  return python.Py_BuildValue("I", holder);
}

Object* giveGpuBuffer(Object*, Object* arguments) {
  const char* cache = nullptr;
  int device = 0;
  unsigned long long address = 0;
  if (!python.PyArg_ParseTuple(arguments, "siK", &cache, &device, &address)) return nullptr;
  tracer::withTrace([&](tracer::Trace& trace) { trace.account.giveToGpuCache(cache, device, address); });
  return makeNone();
}

Object* takeGpuBlock(Object*, Object* arguments) {
  unsigned long long address = 0, bytes = 0;
  unsigned holder = 0;
  if (!python.PyArg_ParseTuple(arguments, "KKI", &address, &bytes, &holder)) return nullptr;
  const auto take = [&](tracer::Holdings& holdings) -> tracer::Changes& {
    return holdings.takeGpuBlock({address, bytes, bytes, holder});
  };
  tracer::withTrace([&](tracer::Trace& trace) { trace.account.record(ledger::Type::Change, take); });
  return makeNone();
}

Object* noteGpuCache(Object*, Object* arguments) {
  const char* cache = nullptr;
  if (!python.PyArg_ParseTuple(arguments, "s", &cache)) return nullptr;
  tracer::withTrace([&](tracer::Trace& trace) { trace.account.note("gpuCache", cache); });
  return makeNone();
}

Object* hasLibrary(Object*, Object* arguments) {
  const char* part = nullptr;
  if (!python.PyArg_ParseTuple(arguments, "s", &part)) return nullptr;
  bool isLoaded = false;
  tracer::withTrace([&](tracer::Trace&) {
    for (const std::string& path : os::loadedLibraries()) isLoaded = isLoaded || path.find(part) != std::string::npos;
  });
  return python.Py_BuildValue("i", int{isLoaded});
}

}  // namespace

std::vector<Method> listGpuFunctions() {
  return {describeMethod("find_gpu_owner", findGpuOwner, kTakesTuple),
          describeMethod("give_gpu_buffer", giveGpuBuffer, kTakesTuple),
          describeMethod("take_gpu_block", takeGpuBlock, kTakesTuple),
          describeMethod("note_gpu_cache", noteGpuCache, kTakesTuple),
          describeMethod("has_library", hasLibrary, kTakesTuple)};
}

}  // namespace pinprobe::inspector
