// Ends with a known amount pinned, after each way in which the driver frees later or sooner than a call suggests.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#define CHECK(call) ((call) ? (std::fprintf(stderr, "%s failed\n", #call), std::exit(3)) : void())

constexpr size_t MiB = 1 << 20;

void show(const char* moment) {
  std::ifstream status("/proc/self/status");
  std::printf("%s:", moment);
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("Rss", 0) == 0) std::printf(" %s", line.c_str());
  }
  std::printf("\n");
  std::fflush(stdout);
}

int main() {
  void* buffer;
  CHECK(cudaMallocHost(&buffer, 320 * MiB));
  CUmemPoolProps props{};
  props.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  props.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  props.maxSize = 256 * MiB;
  CUmemoryPool pool;
  CUdeviceptr pooled;
  CHECK(cuMemPoolCreate(&pool, &props));
  CHECK(cuMemAllocFromPoolAsync(&pooled, 64 * MiB, pool, nullptr));
  void* const pages = std::aligned_alloc(4096, 16 * MiB);
  CHECK(cudaHostRegister(pages, 16 * MiB, 0));
  CHECK(cudaDeviceSynchronize());
  show("before the reset");
  CHECK(cudaDeviceReset());
  CHECK(cudaFree(nullptr));
  show("after the reset");
  // It would be refused as registered twice, had the reset not ended the registration.
  CHECK(cudaHostRegister(pages, 16 * MiB, 0));
  CHECK(cudaHostUnregister(pages));
  CHECK(cuMemPoolDestroy(pool));
  show("after destroying the pool");

  CUcontext second;
  CHECK(cuCtxCreate(&second, nullptr, 0, 0));
  CHECK(cuMemHostAlloc(&buffer, 96 * MiB, CU_MEMHOSTALLOC_PORTABLE));
  show("in a second context");
  CHECK(cuCtxDestroy(second));
  show("after destroying it");

  CUmemAllocationProp physical{};
  physical.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  physical.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  CUmemGenericAllocationHandle handle;
  CUdeviceptr range;
  CHECK(cuMemCreate(&handle, 32 * MiB, &physical, 0));
  CHECK(cuMemAddressReserve(&range, 32 * MiB, 0, 0, 0));
  CHECK(cuMemMap(range, 32 * MiB, 0, handle, 0));
  CHECK(cuMemRelease(handle));
  CHECK(cudaMallocHost(&buffer, 128 * MiB));  // holder
  CHECK(!cudaFreeHost(static_cast<char*>(pages)));
  show("at the end");
  std::raise(SIGKILL);
}
