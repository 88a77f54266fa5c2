// Pins 32 MiB at a time, up to 1 GiB, in the way that the argument names.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <string>

int main(int, char** argv) {
  constexpr size_t kSize = 32 << 20;
  const std::string way = argv[1];
  CUmemAllocationProp physical{};
  physical.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  physical.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
  cudaFree(nullptr);
  for (int count = 0; count < 32; ++count) {
    void* buffer;
    CUmemGenericAllocationHandle handle;
    int status = 0;
    if (way == "cudaMallocHost") status = cudaMallocHost(&buffer, kSize);
    if (way == "cuMemAllocHost") status = cuMemAllocHost(&buffer, kSize);
    if (way == "cudaHostRegister") status = cudaHostRegister(std::aligned_alloc(4096, kSize), kSize, 0);
    if (way == "cuMemCreate") status = cuMemCreate(&handle, kSize, &physical, 0);
    if (status == 0) continue;
    std::fprintf(stderr, "%s failed: %s\n", way.c_str(), cudaGetErrorString(static_cast<cudaError_t>(status)));
    return 1;
  }
}
