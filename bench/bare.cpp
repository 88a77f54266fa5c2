// The calls of the case legacy-revoke-trim-reset-fresh, with no journal and no plan: bare CYCLES [DRIVER]
#include <cstdio>
#include <cstdlib>

#include "../probe-cpp/driver/api.h"
#include "../probe-cpp/os/os.h"

#define CHECK(call)                                  \
  if (const int status = api.call) {                 \
    std::fprintf(stderr, "%s: %d\n", #call, status); \
    os::exitNow(1);                                  \
  }

int main(int argc, char** argv) {
  using namespace pinprobe;
  std::string error;
  void* const library = argc < 2 ? nullptr : os::loadDriverLibrary(argc > 2 ? argv[2] : "", error);
  if (!library) return 2;
  const cu::Api api = cu::bindApi(library);
  const auto stream = reinterpret_cast<cu::Stream>(uintptr_t{cu::kStreamLegacy});
  cu::Device device = 0;
  cu::Context context = nullptr;
  CHECK(cuInit(0))
  CHECK(cuDeviceGet(&device, 0))
  CHECK(cuDevicePrimaryCtxRetain(&context, device))

  for (int cycle = 0, cycles = std::atoi(argv[1]); cycle < cycles; ++cycle) {
    cu::PoolProps props{};
    props.allocType = cu::kAllocationPinned;
    props.location.type = cu::kLocationHost;
    props.maxSize = 2 << 20;
    const cu::AccessDesc grant{{cu::kLocationDevice, device}, cu::kAccessReadWrite};
    const cu::AccessDesc revoke{{cu::kLocationDevice, device}, cu::kAccessNone};
    const int high = cycle % 2 ? cu::kPoolUsedHigh : cu::kPoolReservedHigh;
    cu::Pool pool = nullptr;
    cu::Address buffer = 0;
    cu::Context popped = nullptr;
    uint64_t value = 0, zero = 0;
    CHECK(cuCtxPushCurrent(context))
    CHECK(cuMemPoolCreate(&pool, &props))
    CHECK(cuMemPoolSetAccess(pool, &grant, 1))
    CHECK(cuMemAllocFromPoolAsync(&buffer, 1 << 20, pool, stream))
    CHECK(cuMemFreeAsync(buffer, stream))
    CHECK(cuStreamSynchronize(stream))
    CHECK(cuMemPoolTrimTo(pool, 0))
    CHECK(cuMemPoolGetAttribute(pool, high, &value))
    CHECK(cuMemPoolSetAttribute(pool, high, &zero))
    CHECK(cuMemPoolGetAttribute(pool, high, &value))
    CHECK(cuMemPoolGetAttribute(pool, cycle % 2 ? cu::kPoolUsed : cu::kPoolReserved, &value))
    CHECK(cuMemPoolSetAccess(pool, &revoke, 1))
    CHECK(cuMemPoolDestroy(pool))
    CHECK(cuCtxSynchronize())
    CHECK(cuCtxPopCurrent(&popped))
  }
  CHECK(cuDevicePrimaryCtxRelease(device))
  os::exitNow(0);
}
