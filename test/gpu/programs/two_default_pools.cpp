// Allocates on a stream, and then in a graph: by `capture`, or else by a node. There is address space for one pool
// only.
#include <cuda_runtime.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

int main(int argc, char** argv) {
  size_t available = 0, total = 0;
  check(cudaMemGetInfo(&available, &total));
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * static_cast<rlim_t>(sysconf(_SC_PAGESIZE)) + 3 * total;
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);

  cudaStream_t stream;
  void* buffer = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaMallocAsync(&buffer, 1 << 20, stream));

  cudaGraph_t graph;
  if (argc > 1 && std::strcmp(argv[1], "capture") == 0) {
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(cudaMallocAsync(&buffer, 1 << 20, stream));
    check(cudaStreamEndCapture(stream, &graph));
    return 0;
  }
  cudaMemAllocNodeParams params{};
  params.poolProps.allocType = cudaMemAllocationTypePinned;
  params.poolProps.location.type = cudaMemLocationTypeDevice;
  params.bytesize = 1 << 20;
  cudaGraphNode_t node;
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddMemAllocNode(&node, graph, nullptr, 0, &params));
}
